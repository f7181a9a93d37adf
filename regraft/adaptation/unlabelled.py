"""The part of a step that needs none of the domain's labels: candidates, the gate, a profile."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regraft.adaptation.caution import Stakes
from regraft.adaptation.elsewhere import Elsewhere
from regraft.adaptation.gate import Gate
from regraft.adaptation.methods import find_method
from regraft.adaptation.methods.base import Task
from regraft.adaptation.past import Past, pooled
from regraft.adaptation.restandardising import restandardised
from regraft.adaptation.selection import Choice, choose_checked, choose_unchecked
from regraft.adaptation.state import Source, Version
from regraft.diagnostics.reading import Reading
from regraft.diagnostics.source_fit import FEWEST_NODES, SourceFit
from regraft.graphs.graph import Graph, disjoint_union
from regraft.memory.pool import Pool, remember
from regraft.models.classifier import Classifier, repaired
from regraft.models.corrections import Correction, Profile
from regraft.schemas import Settings

_POOLED = ("auto", "unknown")
_LEFT_TO_AUTO = ("auto", "on", "unknown")


@dataclass(frozen=True, eq=False)
class Unlabelled:
    source: Source
    version: Version
    current: Classifier  # of that version
    reading: Reading  # of the domain
    name: str
    settings: Settings
    past: Past

    def adapt(self, probes: Pool, rng: np.random.Generator) -> tuple[Version, Choice]:
        """The version with this domain's profile as its latest, and the gate's choice."""
        if len(self._parts) > 1:  # a drift that has just begun would be diluted in a pool
            alone, choice = replace(self, past=replace(self.past, small=())).adapt(probes, rng)
            if choice.version:
                return alone, choice
        scaled, device = self._evidence.graph, self.current.device
        start = self.version.with_profile(self.source, self._first_profile())
        choice = self._choose(start, probes, rng)
        if not choice.version and scaled.num_items < FEWEST_NODES:
            return self.version, choice  # too few to show that what serves has stopped helping
        version = choice.version or start
        profile = self._profile(version.profiles[-1].correction, start.profiles[-1].restandardised)
        classifier = self.source.classifier(version, device)
        if choice.version:
            seen, kind = repaired(self.reading.graph, profile), self.source.memory_kind
            version = replace(version, memory=remember(version.memory, classifier, seen, kind))
        settings = self.settings
        if self._fit and (settings.method, settings.gate, settings.class_mix) == _LEFT_TO_AUTO:
            profile, reports = restandardised(self._fit, classifier, scaled, profile)
            choice = replace(choice, candidates=choice.candidates + reports)
        units = self._fit.own_units(repaired(scaled, profile)) if self._fit else None
        return version.with_profile(self.source, replace(profile, units=units)), choice

    def _first_profile(self) -> Profile:
        """The correction that the domain got on arrival stays only while it seems to help."""
        scaled, current = self.reading.graph, self.current
        if (carried := current.profile_for(scaled, current.whole(scaled))) is None:
            return self._profile(None)
        correction = carried.correction
        if correction and self._is_refuted(correction):
            correction = None
        if correction:
            stakes = Stakes(self._evidence, current.uncorrected(self._evidence.graph))
            log_p = current.corrected(self._evidence.graph, correction)
            correction = correction if stakes.wary_gain(log_p) > 0 else None
        return self._profile(correction, carried.restandardised * (self.settings.method != "auto"))

    def _profile(self, correction: Correction | None, restandardised: float = 0.0) -> Profile:
        whole = self.current.whole(self._evidence.graph)
        return Profile(self.name, whole.signature, whole.nodes, correction, restandardised)

    def _choose(self, start: Version, probes: Pool, rng: np.random.Generator) -> Choice:
        source, reading, device = self.source, self._evidence, self.current.device
        method = find_method(self.settings.method, source)
        assert method is not None
        if reading.graph.num_items == 1:
            return Choice(f"One {reading.graph.unit} is too little to adapt to.")

        def untaught(version: Version) -> Classifier:
            """Learners have seen the labels that would judge them, so the gate leaves them out."""
            return source.classifier(replace(version, ensemble=None), device)

        current = untaught(start)
        served = current.answer_as(reading.graph, current.router.latest)
        task = Task(source, start, current, reading, served, visible=reading.graph)
        if self.settings.gate == "off":
            return choose_unchecked(method.candidates(task))
        elsewhere = Elsewhere(source, current, probes, self.past.guarding)
        others = len(self._parts) - 1
        gate = Gate(reading, current, served, elsewhere, rng, is_pooled=others > 0)
        # Pools overlap, so training on them would go over the same nodes again and again.
        can_train = gate.edge_worth > 0 and not others
        trained = method.candidates(
            replace(task, visible=gate.visible, training_can_pass=can_train)
        )
        reports = [gate.judge(name, untaught(one), len(trained)) for name, one in trained.items()]
        choice = choose_checked(reports, trained)
        if not others:
            return choice
        pooling = (
            f"It was judged together with {others} small {'domains' if others > 1 else 'domain'}"
        )
        return replace(choice, reason=f"{choice.reason} {pooling} like it.")

    @cached_property
    def _parts(self) -> list[Graph]:
        settings = self.settings
        earlier = self.past.small if (settings.method, settings.class_mix) == _POOLED else ()
        return pooled(self.current, self.reading.graph, earlier)

    @cached_property
    def _evidence(self) -> Reading:
        """Of the domain with those that it is pooled with, under a repair that is not refuted."""
        reading, fitted = self.reading, self.current.fitted
        if len(self._parts) > 1:
            reading = Reading.of(reading.calibration, fitted, disjoint_union(self._parts))
        if self._fit and self._fit.is_moved_away(reading.graph, reading.repaired):
            mix = reading.known_mix
            return Reading.of(reading.calibration, fitted, reading.graph, mix, repairs=False)
        return reading

    def _is_refuted(self, correction: Correction) -> bool:
        scaled = self._evidence.graph
        return bool(self._fit and self._fit.is_moved_away(scaled, correction.repair.scaled(scaled)))

    @cached_property
    def _fit(self) -> SourceFit | None:
        return self.source.fit_of(self.current.fitted)
