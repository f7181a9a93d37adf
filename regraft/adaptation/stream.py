"""A model on its way through domains, without a server."""

import torch

from regraft.adaptation.state import Source, Version
from regraft.adaptation.step import Outcome, step
from regraft.diagnostics.probes import add_probe
from regraft.graphs.graph import Graph
from regraft.memory.pool import Pool
from regraft.schemas import Settings


class Stream:
    def __init__(self, source: Source, version: Version, device: torch.device) -> None:
        self.source, self.version, self._device = source, version, device
        self._probes: Pool = ()

    def advance(self, graph: Graph, settings: Settings) -> Outcome:
        outcome = step(self.source, self.version, self._probes, graph, settings, self._device)
        self.version = outcome.version or self.version
        self._probes = add_probe(self._probes, outcome.probe)
        return outcome
