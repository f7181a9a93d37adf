"""A model on its way through domains, without a server."""

import re
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch

from regraft.adaptation.late_labels import Arrival, LabelledDomain, labelled_memory
from regraft.adaptation.past import (
    MOST_GUARDING_DOMAINS,
    MOST_POOLED_DOMAINS,
    Past,
    Turn,
    is_small,
)
from regraft.adaptation.state import Source, Version
from regraft.adaptation.step import Outcome, step
from regraft.errors import ConflictError, NotFoundError
from regraft.graphs.derived import Derived
from regraft.graphs.graph import Graph
from regraft.memory.labelled import LabelledMemory, Labels
from regraft.memory.pool import Pool, add_probe
from regraft.schemas import (
    NAME,
    SOURCE,
    DecisionRule,
    Measured,
    Metric,
    ScoreEstimate,
    Settings,
    check_name,
)
from regraft.tasks.metrics import can_score
from regraft.uncertainty.answers import Answers
from regraft.uncertainty.forecasts import Forecast
from regraft.uncertainty.outlook import Outlook
from regraft.uncertainty.postprocessing import Postprocessor
from regraft.uncertainty.record import MOST_RECORDED_DOMAINS, Evidence, TrackRecord
from regraft.uncertainty.requests import request_labels

# Domains are held for their late labels, the latest always and the others within these bounds.
MOST_HELD_DOMAINS = 64
MOST_HELD_VALUES = 2**27
_MOST_NAMED = 8


@dataclass(eq=False)
class Held:
    """A domain that a stream keeps for its late labels."""

    graph: Graph
    answers: Answers  # of its first turn
    forecast: Forecast
    order: int
    parent: int  # the version that it arrived at
    version: int  # and the one that ended that turn
    settings: Settings
    labels: Labels
    correction: str | None  # whose it ended its turn with
    latest: Forecast | None = None  # of a rerun that ended with another version
    is_labelled: bool = False  # at any time, so also if all have been withdrawn
    taught: list[tuple[Labels, list[int]]] = field(default_factory=list)  # and to which versions

    @property
    def values(self) -> int:
        by_edge = sum(values.size for values in self.graph.present("edge").values())
        answers = self.answers.opinions.size + 2 * self.answers.log_p_after.size
        return self.graph.x.size + by_edge + 4 * self.graph.num_edges + answers

    @property
    def arrival(self) -> Arrival:
        return Arrival(self.graph, self.answers.log_p_before, self.answers.opinions)

    def measured(self, metric: Metric, selected: bool = False) -> Measured | None:
        return self.answers.measured(metric, self.labels, self.parent, self.version, selected)

    def note_learner(self, version: int, digest: str) -> None:
        """A method other than `auto` passes on what its parent learnt, which may be out of date."""
        if digest == self.labels.digest and not (self.taught and self.taught[-1][0] is self.labels):
            self.taught.append((self.labels, []))
        if self.taught:
            self.taught[-1][1].append(version)

    def learners_of_withdrawn(self, old: Labels) -> list[int]:
        """The versions that learnt from a label among ``old`` which has since changed or gone."""
        new = self.labels
        is_withdrawn = old.given & ((old.classes != new.classes) | (old.selected != new.selected))
        return [
            version
            for labels, versions in self.taught
            if (is_withdrawn & (labels.classes == old.classes)).any()
            for version in versions
        ]


class Stream:
    def __init__(
        self, source: Source, version: Version, device: torch.device, holds_all: bool = False
    ) -> None:
        self.source, self.version, self._device = source, version, device
        self.number = 0  # of the version, counted from the one that it started with
        self.learns = True  # or else labels only veto, and `auto` drops what it has learnt
        self.rule: DecisionRule | None = None
        self.classifier = source.classifier(version, device)
        self._outlook: Outlook | None = None
        self.record = TrackRecord(Evidence.of_memory(version.labelled, source.calibration.summary))
        self._postprocessor: Postprocessor | None = None
        self._probes: Pool = ()
        self._held: dict[str, Held] = {}
        self._holds_all, self._turns = holds_all, 0

    def advance(self, graph: Graph, settings: Settings, name: str | None = None) -> Outcome:
        if name is not None and self._is_taken(check_name("domain", name)):
            raise ConflictError(f"the domain {name!r} already exists; choose a new name")
        name = name or self.version.free_name(self._turns + 1, taken=self._held)
        graph = self.source.architecture.conform(graph.without_labels())
        parent, outcome = self.number, self._step(name, graph, settings, "first")
        self._probes, self._turns = add_probe(self._probes, outcome.probe), self._turns + 1
        labels = Labels.none(graph.num_items)
        correction = outcome.report.correction
        self._held[name] = Held(
            _bare(graph),
            outcome.answers,
            outcome.forecast,
            self._turns,
            parent,
            self.number,
            settings,
            labels,
            correction,
        )
        while not self._holds_all and len(self._held) > 1 and self._holds_too_much():
            del self._held[next(iter(self._held))]
        return outcome

    def usable_name(self, wish: str) -> str | None:
        """For a domain that is named after its file, where the file's name will do."""
        is_valid = re.fullmatch(NAME, wish) and wish != SOURCE
        return wish if is_valid and not self._is_taken(wish) else None

    def rerun(self, name: str | None = None) -> Outcome:
        """Of the latest domain, unless another is named."""
        name = self.held_name(name)
        held, is_latest = self._held[name], name == self.held_name()
        turn: Turn = "rerun of the latest" if is_latest else "rerun of an earlier one"
        outcome = self._step(name, held.graph, held.settings, turn)
        held.correction = outcome.report.correction
        held.latest = None if self.number == held.version else outcome.forecast
        return outcome

    def held(self, name: str | None = None) -> Held:
        return self._held[self.held_name(name)]

    def held_name(self, name: str | None = None) -> str:
        """The latest, unless another is named."""
        if name is None and self._held:
            return next(reversed(self._held))
        if name is not None and check_name("domain", name) in self._held:
            return name
        if any(sample.name == name for sample in self.version.labelled):
            raise NotFoundError(
                f"the domain {name!r} has been learnt from, and its graph is no longer held; adapt "
                "to the graph again under a new name, and give it only labels that are new"
            )
        again = "adapt to the graph again under a new name, and give that domain the labels"
        if name is not None and self._is_taken(name):
            raise NotFoundError(
                f"the graph of the domain {name!r} is no longer held, since a model keeps only "
                f"its latest and a bundle keeps none; {again}"
            )
        if not self._held:
            raise NotFoundError(
                "no domain has been adapted to since the model was made or loaded; adapt to the "
                "graph first, even if that was done before saving, since a bundle keeps no domains"
            )
        latest = ", ".join(list(self._held)[-_MOST_NAMED:])
        raise NotFoundError(f"the model holds no domain {name!r}; its latest are {latest}")

    def set_labels(self, name: str | None, labels: Labels) -> None:
        held = self.held(name)
        held.labels, held.is_labelled, name = labels, True, self.held_name(name)
        versions = held.parent, held.version
        own = Evidence.of(name, held.order, held.forecast, held.answers, labels, versions)
        domains = [*self.record.without(name).domains, *filter(None, [own])]
        domains.sort(key=lambda domain: domain.order)
        self.record, self._postprocessor = TrackRecord(domains[-MOST_RECORDED_DOMAINS:]), None

    def request_labels(self, name: str | None, count: int) -> np.ndarray:
        """The rows of that many more items to be labelled."""
        held, metric = self.held(name), self.source.metric
        rows, labels = request_labels(held.labels, held.answers, metric, count, held.graph.digest())
        self.set_labels(name, labels)
        return rows

    def estimated_score(self, name: str | None = None) -> ScoreEstimate:
        """Of the version that a domain ended with, from every label so far."""
        held, metric = self.held(name), self.source.metric
        return self.record.score(metric, held.latest or held.forecast, held.order, not held.latest)

    @property
    def postprocessor(self) -> Postprocessor:
        if self._postprocessor is None or self._postprocessor.rule != self.rule:
            classifier, memory, record = self.classifier, self.version.memory, self.record
            outlook = self._outlook
            self._postprocessor = Postprocessor(
                classifier.ensemble is not None,
                lambda: outlook or self.source.outlook(classifier, memory),
                lambda: record,
                self.rule,
            )
        return self._postprocessor

    def profile_name(self, name: str) -> str:
        """A domain that made no version is answered as it was in its turn."""
        if self.version.profile(name) or name not in self._held:
            return name
        return self._held[name].correction or SOURCE

    def _is_taken(self, name: str) -> bool:
        is_learnt = any(sample.name == name for sample in self.version.labelled)
        return name in self._held or is_learnt or self.version.profile(name) is not None

    def _step(self, name: str, graph: Graph, settings: Settings, turn: Turn) -> Outcome:
        labelled = self._labelled() if settings.method == "auto" else None
        others = [held.graph for known, held in self._held.items() if known != name]
        small = [g for g in reversed(others[-MOST_POOLED_DOMAINS:]) if is_small(g.num_items)]
        past = Past(
            name, turn, self._guarding(), small, labelled, self.record, self._outlook, self.rule
        )
        probes = tuple(replace(probe, graph=_bare(probe.graph)) for probe in self._probes)
        outcome = step(self.source, self.version, probes, graph, settings, self._device, past)
        if turn != "rerun of an earlier one" or outcome.version is not None:
            self._outlook, self._postprocessor = outcome.outlook, None
        if outcome.version is not None:
            self.version, self.number = outcome.version, self.number + 1
            self.classifier = self.source.classifier(self.version, self._device)
            for sample in self.version.labelled:
                if held := self._held.get(sample.name):
                    held.note_learner(self.number, sample.digest)
        return outcome

    def _labelled(self) -> LabelledMemory | None:
        if not self.learns:
            return ()
        domains = {
            name: LabelledDomain(held.labels, partial(getattr, held, "arrival"))
            for name, held in self._held.items()
            if held.is_labelled
        }
        if not domains:
            return None
        return labelled_memory(self.source, self.version, domains, self._device)

    def _guarding(self) -> dict[str, tuple[Graph, Labels]]:
        found = [
            (name, (held.graph, held.labels))
            for name, held in self._held.items()
            if can_score(self.source.metric, held.labels.evidence)
        ]
        return dict(found[-MOST_GUARDING_DOMAINS:])

    def _holds_too_much(self) -> bool:
        values = sum(held.values for held in self._held.values())
        return len(self._held) > MOST_HELD_DOMAINS or values > MOST_HELD_VALUES


def _bare(graph: Graph) -> Graph:
    """A copy that shares nothing worked out from it, so that what is held does not grow."""
    return replace(graph, of_features=Derived(), of_edges=Derived())
