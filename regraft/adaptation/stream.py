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
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.memory.labelled import LabelledMemory, Labels
from regraft.memory.pool import Pool, add_probe
from regraft.schemas import NAME, SOURCE, Measured, Metric, Sampling, Settings, check_name
from regraft.tasks.metrics import can_score, score

# Domains are held for their late labels, the latest always and the others within these bounds.
MOST_HELD_DOMAINS = 64
MOST_HELD_VALUES = 2**27
_MOST_NAMED = 8


@dataclass(eq=False)
class Held:
    """A domain that a stream keeps for its late labels."""

    arrival: Arrival
    answered: np.ndarray  # [N, C] log-probabilities at the end of its first turn
    parent: int  # the version that it arrived at
    version: int  # and the one that ended that turn
    settings: Settings
    labels: Labels
    correction: str | None  # whose it ended its turn with
    is_labelled: bool = False  # at any time, so also if all have been withdrawn
    taught: list[tuple[Labels, list[int]]] = field(default_factory=list)  # and to which versions

    @property
    def values(self) -> int:
        graph = self.arrival.graph
        return graph.x.size + 4 * graph.num_edges + self.arrival.record.size + self.answered.size

    def measured(self, metric: Metric, sampling: Sampling) -> Measured | None:
        """Of its first turn, to which its labels gave nothing."""
        is_sampled = self.labels.given & (self.labels.selected == (sampling == "selected"))
        if not is_sampled.any():
            return None
        labels = np.where(is_sampled, self.labels.classes, NO_LABEL)
        return Measured(
            metric=metric,
            before=score(metric, self.arrival.served, labels),
            after=score(metric, self.answered, labels),
            labels=int(is_sampled.sum()),
            parent=self.parent,
            version=self.version,
        )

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
        arrival = Arrival(_bare(graph), outcome.log_p_before, outcome.record)
        labels = Labels.none(graph.num_items)
        correction = outcome.report.correction
        self._held[name] = Held(
            arrival, outcome.log_p_after, parent, self.number, settings, labels, correction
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
        outcome = self._step(name, held.arrival.graph, held.settings, turn)
        held.correction = outcome.report.correction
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
        held.labels, held.is_labelled = labels, True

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
        others = [held.arrival.graph for known, held in self._held.items() if known != name]
        small = [g for g in reversed(others[-MOST_POOLED_DOMAINS:]) if is_small(g.num_items)]
        past = Past(name, turn, self._guarding(), small, labelled)
        probes = tuple(replace(probe, graph=_bare(probe.graph)) for probe in self._probes)
        outcome = step(self.source, self.version, probes, graph, settings, self._device, past)
        if outcome.version is not None:
            self.version, self.number = outcome.version, self.number + 1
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

    def _guarding(self) -> dict[str, Graph]:
        found = [
            (name, replace(held.arrival.graph, y=labels))
            for name, held in self._held.items()
            if can_score(self.source.metric, labels := held.labels.random)
        ]
        return dict(found[-MOST_GUARDING_DOMAINS:])

    def _holds_too_much(self) -> bool:
        values = sum(held.values for held in self._held.values())
        return len(self._held) > MOST_HELD_DOMAINS or values > MOST_HELD_VALUES


def _bare(graph: Graph) -> Graph:
    """A copy that shares nothing worked out from it, so that what is held does not grow."""
    return replace(graph, of_features=Derived(), of_edges=Derived())
