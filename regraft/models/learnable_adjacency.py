"""A sparse graph whose edge weights take a gradient: for attention, and under an edge mask."""

from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from regraft.models.sparse import SparseMatrix, SparsePattern

ATTENTION_SLOPE = 0.2
_TINY = 1e-100

# A number for each edge, from the rows of its targets and of its sources.
EdgeScore = Callable[[Tensor, Tensor], Tensor]


def products(keys: Tensor) -> EdgeScore:
    return lambda one, other: (keys.index_select(0, one) * keys.index_select(0, other)).sum(dim=1)


class LearnableAdjacency:
    """An ``Adjacency``, from the logarithms of the entries of A + I. Its sums are in float64."""

    def __init__(self, pattern: SparsePattern, log_weights: Tensor) -> None:
        self._pattern, self._log_weights = pattern, log_weights
        self._target, self._source = pattern.coordinates

    def convolve(self, h: Tensor) -> Tensor:
        return self._symmetric @ h

    def neighbour_mean(self, h: Tensor) -> Tensor:
        return self._mean @ h

    def neighbour_sum(self, h: Tensor) -> Tensor:
        return self._plain @ h

    def attend(self, h: Tensor, sending: Tensor, receiving: Tensor) -> Tensor:
        # Importing torch_geometric takes seconds, and only this backbone needs it.
        from torch_geometric.utils import softmax

        scores = receiving.index_select(0, self._target) + sending.index_select(0, self._source)
        scores = leaky_relu(scores, ATTENTION_SLOPE) + self._log_weights[:, None]
        attention = softmax(scores, self._target, num_nodes=len(h))
        heads = zip(attention.unbind(1), h.unbind(1), strict=True)
        return torch.stack([self._filled(share) @ part for share, part in heads], dim=1)

    def edge_list(self, self_loops: bool) -> tuple[Tensor, Tensor | None]:
        listed = (self._source != self._target) | self_loops
        return torch.stack([self._source, self._target])[:, listed], self._log_weights.exp()[listed]

    def log_degrees(self) -> Tensor:
        return self._received(self._log_weights.double().exp()).log().float()[:, None]

    def reweighted(self, log_factor: EdgeScore) -> "LearnableAdjacency":
        logs = log_factor(self._target, self._source).where(self._source != self._target, 0)
        return LearnableAdjacency(self._pattern, self._log_weights + logs)

    @cached_property
    def _plain(self) -> SparseMatrix:
        return self._filled(self._log_weights.exp() * (self._source != self._target))

    @cached_property
    def _symmetric(self) -> SparseMatrix:
        weights = self._log_weights.double().exp()
        scale = self._received(weights).rsqrt()
        return self._filled(weights * scale[self._target] * scale[self._source])

    @cached_property
    def _mean(self) -> SparseMatrix:
        weights = self._log_weights.double().exp() * (self._source != self._target)
        return self._filled(weights / self._received(weights).clamp_min(_TINY)[self._target])

    def _received(self, weights: Tensor) -> Tensor:
        return weights.new_zeros(self._pattern.shape[0]).index_add(0, self._target, weights)

    def _filled(self, values: Tensor) -> SparseMatrix:
        return SparseMatrix(self._pattern, values.float())
