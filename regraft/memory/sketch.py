"""A small graph that stands for a past one, with the answers that it got then."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from regraft.errors import InvalidGraphError
from regraft.graphs import fields
from regraft.graphs.archives import ArrayArchive
from regraft.graphs.formats import from_npz, to_npz
from regraft.graphs.graph import Graph
from regraft.models.classifier import Classifier


@dataclass(frozen=True, eq=False)
class Sketch:
    """A memory, which is replayed, or a probe, which never is."""

    graph: Graph  # scaled features, simplified edges, no labels
    log_p: np.ndarray  # [K, C]
    arrival: int  # rises along a pool, from 0

    @classmethod
    def answered(cls, classifier: Classifier, scaled: Graph, arrival: int) -> Self:
        graph = replace(scaled.without_labels(), feature_names=None, warnings=())
        return cls(graph, classifier.answer(graph), arrival)

    def to_bytes(self) -> bytes:
        return to_npz(self.graph, log_p=self.log_p, arrival=np.array([self.arrival]))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        graph, archive = from_npz(data, labels=False), ArrayArchive(data)
        log_p = fields.finite_floats("log_p", archive.read("log_p"))
        if log_p.ndim != 2 or len(log_p) != graph.num_nodes:
            raise InvalidGraphError("log_p: expected one row per node")
        return cls(graph, log_p, fields.integers("arrival", archive.read("arrival")).item())
