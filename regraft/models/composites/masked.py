"""LoRe-CIA's edge mask: a second, narrower backbone weighs each edge for the first."""

from dataclasses import replace

from torch import Tensor
from torch.nn.functional import logsigmoid

from regraft.models.composites.base import BackboneType, Composite
from regraft.models.learnable_adjacency import EdgeScore, products
from regraft.models.tensors import GraphTensors

_KEY_WIDTH = 16
_HIDDEN = 32


class Masked(Composite):
    def __init__(self, backbone: BackboneType, features: int, classes: int) -> None:
        super().__init__()
        self.main = backbone(features, classes)
        self.masker = backbone(features, _KEY_WIDTH, _HIDDEN).requires_grad_(False)

    def edge_logits(self, graph: GraphTensors) -> EdgeScore:
        return products(self.masker(graph.unmasked()))

    def hidden_and_logits(self, graph: GraphTensors) -> tuple[Tensor, Tensor]:
        logits = self.edge_logits(graph)
        adjacency = graph.adjacency.reweighted(lambda *ends: logsigmoid(logits(*ends)))
        return self.main.hidden_and_logits(replace(graph, adjacency=adjacency))
