"""GraphMETRO's network: an expert for each transform, and a router that weighs them by node.

The paper calls the router a gate. Expert 0, for no shift, is the reference of the others.
"""

import torch
from torch import Tensor, nn

from regraft.graphs.transforms import OUTPUTS
from regraft.models.backbones.base import Layer, glorot
from regraft.models.composites.base import BackboneType, Composite
from regraft.models.tensors import GraphTensors

WIDTH = 32  # of an expert's output
_HIDDEN = 32


def mixed(routes: Tensor, outputs: Tensor) -> Tensor:
    """``[N, width]`` of ``[N, K]`` logits and ``[K, N, width]``. No gradient reaches the logits."""
    return (routes.detach().softmax(dim=1).T[:, :, None] * outputs).sum(dim=0)


class Router(nn.Module):
    """A backbone that is also told the degrees, which its averages would hide. No dropout."""

    def __init__(self, backbone: BackboneType, features: int) -> None:
        super().__init__()
        self.backbone, self.of_degrees = backbone(features, OUTPUTS, _HIDDEN), glorot(2, _HIDDEN)

    def forward(self, graph: GraphTensors) -> Tensor:
        adjacency = graph.adjacency
        own = adjacency.log_degrees()
        degrees = torch.cat([own, adjacency.neighbour_mean(own)], dim=1)
        hidden = self.backbone.first(graph.x, adjacency) + degrees @ self.of_degrees
        return self.backbone.last(hidden.relu_(), adjacency)


class Mixture(Composite):
    def __init__(self, backbone: BackboneType, features: int, classes: int) -> None:
        super().__init__()
        self.router = Router(backbone, features).requires_grad_(False)
        self.last = Layer(WIDTH, classes)

    def outputs(self, graph: GraphTensors) -> Tensor:
        """``[OUTPUTS, N, WIDTH]``: what each expert makes of each node."""
        raise NotImplementedError

    def reference(self, graph: GraphTensors) -> Tensor:
        """Expert 0's output alone."""
        raise NotImplementedError

    def hidden_and_logits(self, graph: GraphTensors) -> tuple[Tensor, Tensor]:
        hidden, logits = self.routed(graph.unmasked(), self.router(graph))
        return graph.of_items(hidden), graph.of_items(logits)

    def routed(self, graph: GraphTensors, routes: Tensor) -> tuple[Tensor, Tensor]:
        return (hidden := mixed(routes, self.outputs(graph))), self.last(hidden, graph.adjacency)


class SeparateExperts(Mixture):
    def __init__(self, backbone: BackboneType, features: int, classes: int) -> None:
        super().__init__(backbone, features, classes)
        self.experts = nn.ModuleList(backbone(features, WIDTH, _HIDDEN) for _ in range(OUTPUTS))

    def outputs(self, graph: GraphTensors) -> Tensor:
        return torch.stack([expert(graph) for expert in self.experts])

    def reference(self, graph: GraphTensors) -> Tensor:
        return self.experts[0](graph)


class SharedEncoder(Mixture):
    """One backbone is the reference, and each other expert adds a small MLP's output to it."""

    def __init__(self, backbone: BackboneType, features: int, classes: int) -> None:
        super().__init__(backbone, features, classes)
        self.encoder = backbone(features, WIDTH)
        self.residuals = nn.ModuleList(
            nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))
            for _ in range(1, OUTPUTS)
        )

    def outputs(self, graph: GraphTensors) -> Tensor:
        shared = self.encoder(graph)
        return torch.stack([shared, *(shared + residual(shared) for residual in self.residuals)])

    def reference(self, graph: GraphTensors) -> Tensor:
        return self.encoder(graph)
