"""A graph in the form that backbones read."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from regraft.graphs.graph import Features, Graph
from regraft.models.adjacency import Adjacency, SparseAdjacency
from regraft.models.sparse import SparseMatrix


@dataclass(frozen=True, eq=False)
class GraphTensors:
    x: Tensor | SparseMatrix
    adjacency: Adjacency

    @classmethod
    def of(cls, graph: Graph, directed: bool, device: torch.device) -> "GraphTensors":
        """``graph`` has simplified edges and scaled features. Each goes to the device once."""
        adjacency = partial(SparseAdjacency, graph, directed, device)
        return cls(
            graph.of_features.get(device, partial(_on_device, graph.x, device)),
            graph.of_edges.get((device, directed), adjacency),
        )


def _on_device(x: Features, device: torch.device) -> Tensor | SparseMatrix:
    if isinstance(x, np.ndarray):
        return torch.as_tensor(x, device=device)
    return SparseMatrix.from_scipy(x, device)
