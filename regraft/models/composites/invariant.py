"""The network of the VIVACE-style objective: a mask picks the part of each graph that decides."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from regraft.models.composites.base import BackboneType, Composite
from regraft.models.learnable_adjacency import EdgeScore, products
from regraft.models.tensors import GraphTensors

BUDGET = 0.3  # the mean mask that training aims at
_KEY_WIDTH = 16
_KEY_SCALE = 0.1  # so that every edge starts out near the budget


def masked_part(graphs: GraphTensors, logits: EdgeScore, gain: float = 1.0) -> GraphTensors:
    """An edge weighs ``gain`` times its mask. A node is pooled by its edges' mean mask, or ½."""
    assert graphs.pooling
    adjacency = graphs.adjacency.reweighted(lambda *at: logsigmoid(logits(*at)) + math.log(gain))
    ones = torch.ones(graphs.num_nodes, 1, device=graphs.pooling.batch.device)
    kept, whole = (edges.neighbour_sum(ones)[:, 0] for edges in (adjacency, graphs.adjacency))
    weights = (kept / gain / whole.clamp_min(1e-30)).where(whole > 0, 0.5)
    return replace(graphs, adjacency=adjacency, pooling=replace(graphs.pooling, weights=weights))


class InvariantPart(Composite):
    def __init__(self, backbone: BackboneType, features: int, classes: int) -> None:
        super().__init__()
        self.main = backbone(features, classes)
        self.masker = backbone(features, _KEY_WIDTH).requires_grad_(False)
        # Two nodes that look the same have a positive product, so without it no mask could drop
        # the edges of a ring or a ladder.
        self.offset = nn.Parameter(torch.tensor(-1.0), requires_grad=False)

    def edge_logits(self, graph: GraphTensors) -> EdgeScore:
        keys = self.masker.last(self.masker.embed(graph), graph.adjacency)
        product = products(_KEY_SCALE * keys)
        return lambda *ends: product(*ends) + self.offset

    def hidden_and_logits(self, graph: GraphTensors) -> tuple[Tensor, Tensor]:
        return self.of_masked(graph, self.edge_logits(graph))

    def of_masked(self, graph: GraphTensors, logits: EdgeScore) -> tuple[Tensor, Tensor]:
        """Edges weigh 1 on average. Weaker ones leave a graph's shape too faint to learn."""
        return self.main.hidden_and_logits(masked_part(graph, logits, gain=1 / BUDGET))
