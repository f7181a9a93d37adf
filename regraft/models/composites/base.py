"""A network made of backbones."""

from collections.abc import Callable
from typing import TypeAlias

from torch import Tensor

from regraft.models.backbones.base import Backbone
from regraft.models.network import Network
from regraft.models.tensors import GraphTensors

BackboneType: TypeAlias = Callable[..., Backbone]


class Composite(Network):
    """A part that requires no gradient is trained by its objective alone, and never adapted."""

    def forward(self, graph: GraphTensors) -> Tensor:
        return self.hidden_and_logits(graph)[1]

    def suit_edges(self, edge_kappa: float | None) -> None:
        for part in self.modules():
            if isinstance(part, Backbone):
                part.suit_edges(edge_kappa)
