"""GraphSAGE with mean aggregation (Hamilton, Ying and Leskovec, 2017), the mean being weighted."""

from torch import Tensor

from regraft.models.adjacency import Adjacency
from regraft.models.backbones.base import HIDDEN, Backbone, Layer, glorot, passed_on
from regraft.models.sparse import SparseMatrix


class SAGELayer(Layer):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.neighbour_weight = glorot(inputs, outputs)

    def forward(self, x: Tensor | SparseMatrix, adjacency: Adjacency) -> Tensor:
        heard = passed_on(adjacency.neighbour_mean, x, self.neighbour_weight)
        return super().forward(x, adjacency).add_(heard)


class SAGE(Backbone):
    def __init__(self, features: int, classes: int, hidden: int = HIDDEN) -> None:
        super().__init__(SAGELayer(features, hidden), SAGELayer(hidden, classes))
