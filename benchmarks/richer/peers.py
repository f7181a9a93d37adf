"""PyG's GINE and R-GCN, with the width and the stopping rule of our default model."""

import copy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout
from torch_geometric.nn import GINEConv, RGCNConv

from regraft.graphs.graph import Graph

_HIDDEN, _MOST_EPOCHS, _PATIENCE = 128, 300, 20


class Peer(nn.Module):
    """Two layers: of GINE where edges have features, and else of R-GCN.

    R-GCN's first layer adds its messages up, since a mean cannot count the edges of a type.
    """

    def __init__(self, graph: Graph, classes: int) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(graph.num_features, _HIDDEN), nn.Linear(_HIDDEN, classes)
        self.layers = nn.ModuleList(_layer(graph, how) for how in ("add", "mean"))

    def forward(self, x: Tensor, edges: Tensor, about: Tensor) -> Tensor:
        h = self.first(x)
        for layer in self.layers:
            h = layer(h, edges, about).relu()
        return self.last(dropout(h, 0.5, self.training))

    @torch.no_grad()
    def answer(self, graph: Graph) -> np.ndarray:
        return self.eval()(*_inputs(graph)).argmax(dim=1).numpy()


def trained_peer(graph: Graph, seed: int) -> Peer:
    torch.manual_seed(seed)
    y, inputs = torch.tensor(graph.y), _inputs(graph)
    peer, held_out = Peer(graph, int(y.max()) + 1), torch.rand(len(y)) < 0.2
    optimiser = torch.optim.Adam(peer.parameters(), 0.01, weight_decay=5e-4)
    best, least, last = peer, torch.inf, 0
    for epoch in range(_MOST_EPOCHS):
        optimiser.zero_grad()
        cross_entropy(peer.train()(*inputs)[~held_out], y[~held_out]).backward()
        optimiser.step()
        with torch.no_grad():
            loss = float(cross_entropy(peer.eval()(*inputs)[held_out], y[held_out]))
        if loss < least:
            best, least, last = copy.deepcopy(peer), loss, epoch
        if epoch - last >= _PATIENCE:
            break
    return best


def _layer(graph: Graph, aggregation: str) -> nn.Module:
    if graph.edge_attr is None:
        return RGCNConv(
            _HIDDEN, _HIDDEN, int(np.max(np.asarray(graph.edge_type))) + 1, aggr=aggregation
        )
    parts = (
        nn.Linear(_HIDDEN, _HIDDEN),
        nn.BatchNorm1d(_HIDDEN),
        nn.ReLU(),
        nn.Linear(_HIDDEN, _HIDDEN),
    )
    return GINEConv(nn.Sequential(*parts), train_eps=True, edge_dim=graph.edge_attr.shape[1])


def _inputs(graph: Graph) -> tuple[Tensor, Tensor, Tensor]:
    """Each edge goes both ways."""
    edges = torch.tensor(graph.edge_index)
    about = torch.tensor(graph.edge_type if graph.edge_attr is None else graph.edge_attr)
    return torch.tensor(graph.x), torch.cat([edges, edges.flip(0)], dim=1), torch.cat([about] * 2)
