"""The three ways in which backbones pass messages along a graph's edges."""

from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import leaky_relu

from regraft.models.sparse import SparseMatrix

_ATTENTION_SLOPE = 0.2
_TINY = 1e-30


class Adjacency(Protocol):
    """Edge weights A without self-loops, where A[i, j] carries messages from j to i."""

    def convolve(self, h: Tensor) -> Tensor:
        """``D^-½ (A + I) D^-½ h``, where D holds the row sums of A + I."""

    def neighbour_mean(self, h: Tensor) -> Tensor:
        """The weighted mean of each node's neighbours, and zero where it has none."""

    def attend(self, h: Tensor, sending: Tensor, receiving: Tensor) -> Tensor:
        """Node i averages ``h[j]`` with weights ``(A + I)[i, j] exp(e_ij)``, head by head.

        ``e_ij = leaky_relu(receiving[i] + sending[j])``. ``h`` and the result are
        ``[N, heads, width]``; the scores are ``[N, heads]``.
        """


class SparseAdjacency:
    """A real graph. Each normalisation is done once, in float64 so that no weight overflows."""

    def __init__(self, matrix: sparse.csr_array, device: torch.device) -> None:
        self._matrix, self._device = matrix, device

    def convolve(self, h: Tensor) -> Tensor:
        return self._symmetric @ h

    def neighbour_mean(self, h: Tensor) -> Tensor:
        return self._mean @ h

    def attend(self, h: Tensor, sending: Tensor, receiving: Tensor) -> Tensor:
        # Importing torch_geometric takes seconds, and only this backbone needs it.
        from torch_geometric.utils import softmax

        pattern, log_weights = self._log_weights.pattern, self._log_weights.values
        target, source = pattern.coordinates
        scores = receiving.index_select(0, target) + sending.index_select(0, source)
        scores = leaky_relu(scores, _ATTENTION_SLOPE) + log_weights[:, None]
        attention = softmax(scores, target, num_nodes=len(h))
        heads = zip(attention.unbind(1), h.unbind(1), strict=True)
        return torch.stack([SparseMatrix(pattern, share) @ part for share, part in heads], dim=1)

    @cached_property
    def _symmetric(self) -> SparseMatrix:
        matrix = self._with_loops()
        scale = matrix.sum(axis=1) ** -0.5
        matrix.data *= np.repeat(scale, np.diff(matrix.indptr)) * scale[matrix.indices]
        return SparseMatrix.from_scipy(matrix, self._device)

    @cached_property
    def _mean(self) -> SparseMatrix:
        matrix = self._matrix.copy()
        matrix.data /= np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
        return SparseMatrix.from_scipy(matrix, self._device)

    @cached_property
    def _log_weights(self) -> SparseMatrix:
        matrix = self._with_loops()
        matrix.data = np.log(matrix.data)
        return SparseMatrix.from_scipy(matrix, self._device)

    def _with_loops(self) -> sparse.csr_array:
        return self._matrix + sparse.eye_array(self._matrix.shape[0], format="csr")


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

    def attend(self, h: Tensor, sending: Tensor, receiving: Tensor) -> Tensor:
        scores = leaky_relu(receiving[:, None] + sending[None, :], _ATTENTION_SLOPE)
        attention = (scores + self._with_loops.clamp_min(_TINY).log()[..., None]).softmax(dim=1)
        return torch.einsum("ijh,jhw->ihw", attention, h)
