"""Graph isomorphism network (Xu et al., 2019). It sums its neighbours, and so can count them."""

import torch
from torch import Tensor, nn

from regraft.models.adjacency import Adjacency
from regraft.models.backbones.base import Backbone, Layer
from regraft.models.sparse import SparseMatrix

_WIDTH = 64


class GINLayer(Layer):
    """The bias is summed with the messages, or equal features would hide a node's degree."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__(inputs, width)
        # It starts out hearing degrees above features, or noisy ones are learnt by heart first.
        nn.init.xavier_uniform_(self.weight, gain=0.3)
        nn.init.normal_(self.bias)
        self.offset = nn.Parameter(3 * torch.randn(width))
        self.norm, self.output = nn.LayerNorm(width), nn.Linear(width, width)

    def forward(self, x: Tensor | SparseMatrix, adjacency: Adjacency) -> Tensor:
        h = super().forward(x, adjacency)
        return self.output(self.norm(h + adjacency.neighbour_sum(h) + self.offset).relu())


class GINLayers(nn.ModuleList):
    def __init__(self, features: int, width: int, count: int) -> None:
        super().__init__(GINLayer(inputs, width) for inputs in [features] + [width] * (count - 1))

    def forward(self, x: Tensor | SparseMatrix, adjacency: Adjacency) -> Tensor:
        first, *later = self
        h = first(x, adjacency)
        for layer in later:
            h = h + layer(h.relu(), adjacency)
        return h


class GIN(Backbone):
    def __init__(self, features: int, classes: int, hidden: int = _WIDTH) -> None:
        super().__init__(GINLayers(features, hidden, 3), Layer(hidden, classes))
