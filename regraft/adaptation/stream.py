"""A model on its way through domains, without a server."""

from dataclasses import dataclass, replace
from functools import partial

import torch

from regraft.adaptation.past import (
    MOST_GUARDING_DOMAINS,
    MOST_POOLED_DOMAINS,
    Past,
    Turn,
    is_small,
)
from regraft.adaptation.state import Source, Version
from regraft.adaptation.step import Outcome, step
from regraft.adaptation.teaching import Arrival, LabelledDomain, labelled_memory
from regraft.diagnostics.probes import add_probe
from regraft.diagnostics.scores import can_score
from regraft.errors import ConflictError, NotFoundError, quoted
from regraft.graphs.derived import Derived
from regraft.graphs.graph import Graph
from regraft.memory.labelled import Labels
from regraft.memory.pool import Pool
from regraft.schemas import SOURCE, Settings

# Domains are held for their late labels, the latest always and the others within these bounds.
MOST_HELD_DOMAINS = 64
MOST_HELD_VALUES = 2**27


@dataclass(eq=False)
class Held:
    arrival: Arrival
    settings: Settings
    labels: Labels
    correction: str | None  # whose it ended its turn with
    is_labelled: bool = False  # at any time, so also if all have been withdrawn

    @property
    def values(self) -> int:
        graph = self.arrival.graph
        return graph.x.size + 4 * graph.num_edges + self.arrival.record.size


class Stream:
    def __init__(
        self, source: Source, version: Version, device: torch.device, holds_all: bool = False
    ) -> None:
        self.source, self.version, self._device = source, version, device
        self._probes: Pool = ()
        self._held: dict[str, Held] = {}
        self._holds_all, self._turns = holds_all, 0

    def advance(self, graph: Graph, settings: Settings, name: str | None = None) -> Outcome:
        if name in self._held:
            raise ConflictError(f"the domain {name!r} already exists; choose a new name")
        name = name or self.version.free_name(self._turns + 1, taken=self._held)
        graph = self.source.architecture.conform(graph.without_labels())
        outcome = self._step(name, graph, settings, "first")
        self._probes, self._turns = add_probe(self._probes, outcome.probe), self._turns + 1
        # A new graph, so that nothing which the step worked out is held with it.
        bare = replace(graph, of_features=Derived(), of_edges=Derived())
        arrival = Arrival(bare, outcome.log_p_before, outcome.record)
        labels = Labels.none(graph.num_items)
        self._held[name] = Held(arrival, settings, labels, outcome.report.correction)
        while not self._holds_all and len(self._held) > 1 and self._holds_too_much():
            del self._held[next(iter(self._held))]
        return outcome

    def rerun(self, name: str | None = None) -> Outcome:
        """Of the latest domain, unless another is named."""
        held, latest = self.held(name), next(reversed(self._held))
        turn: Turn = "rerun of the latest" if name in (None, latest) else "rerun of an earlier one"
        outcome = self._step(name or latest, held.arrival.graph, held.settings, turn)
        held.correction = outcome.report.correction
        return outcome

    def held(self, name: str | None = None) -> Held:
        if not self._held:
            raise NotFoundError("no domain has been adapted to since the model was made or loaded")
        if name is not None and name not in self._held:
            names = list(self._held)[-8:]
            raise NotFoundError(
                f"the model holds no domain {quoted(name)}; its latest are {', '.join(names)}"
            )
        return self._held[name or next(reversed(self._held))]

    def set_labels(self, name: str | None, labels: Labels) -> None:
        held = self.held(name)
        held.labels, held.is_labelled = labels, True

    def profile_name(self, name: str) -> str:
        """A domain that made no version is answered as it was in its turn."""
        if self.version.profile(name) or name not in self._held:
            return name
        return self._held[name].correction or SOURCE

    def _step(self, name: str, graph: Graph, settings: Settings, turn: Turn) -> Outcome:
        domains = {
            known: LabelledDomain(held.labels, partial(getattr, held, "arrival"))
            for known, held in self._held.items()
            if held.is_labelled
        }
        labelled = None
        if domains and settings.method == "auto":
            labelled = labelled_memory(self.source, self.version, domains, self._device)
        others = [held.arrival.graph for known, held in self._held.items() if known != name]
        small = [g for g in reversed(others[-MOST_POOLED_DOMAINS:]) if is_small(g.num_items)]
        past = Past(name, turn, self._guarding(), small, labelled)
        outcome = step(self.source, self.version, self._probes, graph, settings, self._device, past)
        self.version = outcome.version or self.version
        return outcome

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
