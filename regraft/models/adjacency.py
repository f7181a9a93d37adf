"""The ways in which networks pass messages along a graph's edges."""

from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import leaky_relu

from regraft.graphs.graph import Graph
from regraft.models.learnable_adjacency import ATTENTION_SLOPE, EdgeScore, LearnableAdjacency
from regraft.models.sparse import SparseMatrix

_TINY = 1e-30
_LARGEST = float(np.finfo(np.float32).max)
_ENTRY_TYPES = (np.float32, np.int32, np.int32)


class Adjacency(Protocol):
    """Edge weights A without self-loops, where A[i, j] carries messages from j to i."""

    def convolve(self, h: Tensor) -> Tensor:
        """``D^-½ (A + I) D^-½ h``, where D holds the row sums of A + I."""

    def neighbour_mean(self, h: Tensor) -> Tensor:
        """The weighted mean of each node's neighbours, and zero where it has none."""

    def neighbour_sum(self, h: Tensor) -> Tensor:
        """``A h``"""

    def attend(self, h: Tensor, sending: Tensor, receiving: Tensor) -> Tensor:
        """Node i averages ``h[j]`` with weights ``(A + I)[i, j] exp(e_ij)``, head by head.

        ``e_ij = leaky_relu(receiving[i] + sending[j])``. ``h`` and the result are
        ``[N, heads, width]``; the scores are ``[N, heads]``.
        """

    def edge_list(self, self_loops: bool) -> tuple[Tensor, Tensor | None]:
        """``edge_index`` and ``edge_weight`` as PyTorch Geometric reads them."""

    def log_degrees(self) -> Tensor:
        """``[N, 1]``: the logarithm of the row sums of A + I."""

    def reweighted(self, log_factor: EdgeScore) -> "Adjacency":
        """With A[i, j] times ``exp(log_factor(i, j))``, and differentiable in it."""


class SparseAdjacency:
    """A real graph. Each normalisation is done once, in float64 so that no weight overflows."""

    def __init__(self, graph: Graph, directed: bool, device: torch.device) -> None:
        self._nodes, self._directed, self._device = graph.num_nodes, directed, device
        self._source, self._target = graph.edge_index
        self._weights: Any = 1.0 if graph.edge_weight is None else graph.edge_weight.astype(float)

    def convolve(self, h: Tensor) -> Tensor:
        return self._symmetric @ h

    def neighbour_mean(self, h: Tensor) -> Tensor:
        return self._mean @ h

    def neighbour_sum(self, h: Tensor) -> Tensor:
        return self._plain @ h

    def attend(self, h: Tensor, sending: Tensor, receiving: Tensor) -> Tensor:
        return self._learnable.attend(h, sending, receiving)

    def edge_list(self, self_loops: bool) -> tuple[Tensor, Tensor | None]:
        return _with_loops(*self._listed, self._nodes if self_loops else 0)

    def log_degrees(self) -> Tensor:
        return self._log_degrees

    def reweighted(self, log_factor: EdgeScore) -> Adjacency:
        return self._learnable.reweighted(log_factor)

    @cached_property
    def _log_degrees(self) -> Tensor:
        logs = np.log1p(self._received())[:, None]
        return torch.as_tensor(logs, dtype=torch.float32, device=self._device)

    @cached_property
    def _listed(self) -> tuple[Tensor, Tensor | None]:
        """Sorted by target, which some of PyG's aggregations need."""
        target, source = self._plain.pattern.coordinates
        weights = None if np.isscalar(self._weights) else self._plain.values
        return torch.stack([source, target]), weights

    @cached_property
    def _plain(self) -> SparseMatrix:
        weights = np.broadcast_to(self._weights, self._source.shape)
        return self._matrix(weights, weights, None)

    @cached_property
    def _symmetric(self) -> SparseMatrix:
        scale = (1 + self._received()) ** -0.5
        shares = (scale[self._source] * scale[self._target] * self._weights).astype(np.float32)
        return self._matrix(shares, shares, scale * scale)

    @cached_property
    def _mean(self) -> SparseMatrix:
        received = self._received()
        back = None if self._directed else self._weights / received[self._source]
        return self._matrix(self._weights / received[self._target], back, None)

    @cached_property
    def _learnable(self) -> LearnableAdjacency:
        weights = np.broadcast_to(self._weights, self._source.shape)
        matrix = self._matrix(weights, weights, np.ones(self._nodes))  # which adds up repeats
        return LearnableAdjacency(matrix.pattern, matrix.values.clamp_max(_LARGEST).log())

    def _received(self) -> np.ndarray:
        weights = None if np.isscalar(self._weights) else self._weights
        ends = (self._target,) if self._directed else (self._target, self._source)
        return np.sum([np.bincount(end, weights, self._nodes) for end in ends], axis=0, dtype=float)

    def _matrix(
        self, forth: np.ndarray, back: np.ndarray | None, loops: np.ndarray | None
    ) -> SparseMatrix:
        """In this order, simplified undirected edges fall into each row already sorted."""
        blocks = [(forth, self._target, self._source)]
        if loops is not None:
            blocks.append((loops, (nodes := np.arange(self._nodes)), nodes))
        if back is not None and not self._directed:
            blocks.append((back, self._source, self._target))
        values, rows, columns = (
            np.concatenate(parts, dtype=kind)
            for parts, kind in zip(zip(*blocks, strict=True), _ENTRY_TYPES, strict=True)
        )
        matrix = sparse.csr_array((values, (rows, columns)), (self._nodes, self._nodes))
        return SparseMatrix.from_scipy(matrix, self._device, forth is back and not self._directed)


class DenseAdjacency:
    """A memory graph of a few dozen nodes while it is learnt: twice differentiable in A."""

    def __init__(self, weights: Tensor) -> None:
        self._weights = weights
        self._with_loops = weights + torch.eye(len(weights), device=weights.device)

    def convolve(self, h: Tensor) -> Tensor:
        scale = self._with_loops.sum(dim=1, keepdim=True).rsqrt()
        return scale * (self._with_loops @ (scale * h))

    def neighbour_mean(self, h: Tensor) -> Tensor:
        return self._weights @ h / self._weights.sum(dim=1, keepdim=True).clamp_min(1e-6)

    def neighbour_sum(self, h: Tensor) -> Tensor:
        return self._weights @ h

    def attend(self, h: Tensor, sending: Tensor, receiving: Tensor) -> Tensor:
        scores = leaky_relu(receiving[:, None] + sending[None, :], ATTENTION_SLOPE)
        attention = (scores + self._with_loops.clamp_min(_TINY).log()[..., None]).softmax(dim=1)
        return torch.einsum("ijh,jhw->ihw", attention, h)

    def edge_list(self, self_loops: bool) -> tuple[Tensor, Tensor | None]:
        """The edges that are more there than not."""
        target, source = (self._weights > 0.5).nonzero().T
        listed = torch.stack([source, target]), self._weights[target, source]
        return _with_loops(*listed, len(self._weights) if self_loops else 0)

    def log_degrees(self) -> Tensor:
        return self._with_loops.sum(dim=1, keepdim=True).log()

    def reweighted(self, log_factor: EdgeScore) -> Adjacency:
        nodes = torch.arange(len(self._weights), device=self._weights.device)
        factors = log_factor(*torch.cartesian_prod(nodes, nodes).T).exp()
        return DenseAdjacency(self._weights * factors.view_as(self._weights))


def _with_loops(edges: Tensor, weights: Tensor | None, loops: int) -> tuple[Tensor, Tensor | None]:
    """Always a copy, which a user's module is free to change."""
    nodes = torch.arange(loops, device=edges.device)
    weights = None if weights is None else torch.cat([weights, weights.new_ones(loops)])
    return torch.cat([edges, nodes.expand(2, -1)], dim=1), weights
