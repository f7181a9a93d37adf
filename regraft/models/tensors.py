"""A graph in the form that backbones read."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from regraft.graphs.edges import adjacency_matrix
from regraft.graphs.graph import Graph
from regraft.models.adjacency import Adjacency, SparseAdjacency
from regraft.models.sparse import SparseMatrix


@dataclass(frozen=True, eq=False)
class GraphTensors:
    x: Tensor | SparseMatrix
    adjacency: Adjacency

    @classmethod
    def of(cls, graph: Graph, directed: bool, device: torch.device) -> "GraphTensors":
        """``graph`` has simplified edges and scaled features."""
        x = graph.x
        return cls(
            torch.as_tensor(x, device=device)
            if isinstance(x, np.ndarray)
            else SparseMatrix.from_scipy(x, device),
            SparseAdjacency(adjacency_matrix(graph, directed), device),
        )
