"""Modules as users write them."""

import torch
from torch import nn
from torch.nn import functional
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from regraft.models.devices import CPU, seeded
from tests.support import CLASSES, FEATURES, steady


class Net(nn.Module):
    def __init__(self, hidden, classes=CLASSES, cached=False, ending="log_softmax"):
        super().__init__()
        self.classes, self.ending = classes, ending
        self.first = pyg.GCNConv(FEATURES, hidden, cached=cached)
        self.norm = nn.BatchNorm1d(hidden)
        self.second = pyg.SAGEConv(-1, hidden)
        self.last = nn.Linear(hidden, classes)
        self.unused = nn.Linear(2, 2)

    def forward(self, x, edge_index):
        h = self.norm(self.first(x, edge_index)).relu()
        self.kept = self.second(functional.dropout(h, 0.3, self.training), edge_index).relu()
        scores = self.last(self.kept)
        return getattr(scores, self.ending)(dim=1) if self.ending else scores


def as_data(graph):
    """With raw columns far from standard ones, and three nodes in ten held out."""
    held_out = torch.arange(graph.num_nodes) % 10 < 3
    return Data(
        x=torch.tensor(graph.x) * torch.linspace(0.5, 3, FEATURES) + 1,
        edge_index=to_undirected(torch.tensor(graph.edge_index)),
        y=torch.tensor(graph.y),
        train_mask=~held_out,
        val_mask=held_out,
    )


SOURCE = as_data(steady(seed=-1, nodes=400))


def trained(make, data=SOURCE, epochs=30):
    with seeded(0, CPU):
        module = make()
        module(data.x, data.edge_index)
        optimiser = torch.optim.Adam(module.parameters(), 0.02, weight_decay=5e-3)
        for _ in range(epochs):
            optimiser.zero_grad()
            scores = module(data.x, data.edge_index)[data.train_mask]
            functional.cross_entropy(scores, data.y[data.train_mask]).backward()
            optimiser.step()
    return module


@torch.no_grad()
def own_answers(module, data, **more):
    return module.eval()(data.x, data.edge_index, **more).softmax(dim=1).numpy()
