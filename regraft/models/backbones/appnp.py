"""An MLP whose logits are spread by personalised PageRank (Gasteiger et al., 2019)."""

from torch import Tensor

from regraft.models.adjacency import Adjacency
from regraft.models.backbones.base import HIDDEN, Backbone, Layer
from regraft.models.sparse import SparseMatrix

STEPS = 10
TELEPORT = 0.1


def propagate(start: Tensor, adjacency: Adjacency) -> Tensor:
    h = start
    for _ in range(STEPS):
        h = adjacency.convolve(h).lerp(start, TELEPORT)
    return h


class PropagatedLayer(Layer):
    def forward(self, x: Tensor | SparseMatrix, adjacency: Adjacency) -> Tensor:
        return propagate(super().forward(x, adjacency), adjacency)


class APPNP(Backbone):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__(Layer(features, HIDDEN), PropagatedLayer(HIDDEN, classes))
