"""A graph in the form that backbones read."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from regraft.graphs.features import Features
from regraft.graphs.graph import Graph
from regraft.models.adjacency import Adjacency, SparseAdjacency
from regraft.models.sparse import SparseMatrix
from regraft.tasks import task_of
from regraft.tasks.pooling import Pooling


@dataclass(frozen=True, eq=False)
class GraphTensors:
    x: Tensor | SparseMatrix
    adjacency: Adjacency
    pooling: Pooling | None = None  # of a set of graphs
    as_sent: Tensor | SparseMatrix | None = None  # `x` before scaling, for a wrapped module

    @property
    def num_nodes(self) -> int:
        return (self.x if isinstance(self.x, Tensor) else self.x.pattern).shape[0]

    def pooled(self, rows: Tensor) -> Tensor:
        return self.pooling.mean(rows) if self.pooling else rows

    @classmethod
    def of(cls, graph: Graph, directed: bool, device: torch.device) -> "GraphTensors":
        """``graph`` has simplified edges and scaled features. Each goes to the device once."""
        adjacency = partial(SparseAdjacency, graph, directed, device)
        return cls(
            graph.of_features.get(device, partial(on_device, graph.x, device)),
            graph.of_edges.get((device, directed), adjacency),
            task_of(graph).pooling(graph, device),
        )


def on_device(x: Features, device: torch.device) -> Tensor | SparseMatrix:
    if isinstance(x, np.ndarray):
        return torch.as_tensor(x, device=device)
    return SparseMatrix.from_scipy(x, device)
