"""Modules that read more than features and edges, each with graphs of its kind."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import nn
from torch.nn import functional
from torch_geometric import nn as pyg
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.transforms import ToUndirected

import regraft
from regraft.models.devices import CPU, seeded
from tests.nets import as_data
from tests.support import CLASSES, FEATURES, drifted, steady

WIDTH, CODES, SHOPS = 8, 12, 25


def plain(seed):
    """Seed 0 is the source, and the others have drifted."""
    return as_data((drifted if seed else steady)(seed, nodes=150 + 10 * seed, degree=4))


def with_edge_features(seed):
    """An amount that is the same both ways, and whether the edge joins nodes of one class."""
    data = plain(seed)
    one, other = data.edge_index
    amounts = (one + other) % 7 * 10.0
    data.edge_attr = torch.stack([amounts / 70, (data.y[one] == data.y[other]).float()], dim=1)
    return data


def with_edge_types(seed):
    """An edge's way back has a type of its own, as in a knowledge graph."""
    data = plain(seed)
    one, other = data.edge_index
    data.edge_type = (one + other) % 2 + 2 * (one > other)
    return data


def with_codes(seed):
    """The first column is a code that tells the class, and later graphs have the higher ones."""
    data = plain(seed)
    data.x[:, 0] = data.y + CLASSES * (torch.arange(data.num_nodes) % 2 + 2 * bool(seed))
    return data


def of_codes(seed):
    data = with_codes(seed)
    data.x = torch.stack([data.x[:, 0], (data.x[:, 1] > 1) * (1 + seed)], dim=1).long()
    return data


def shopping(seed):
    """Users have the labels. Shops come first, and have codes for features."""
    users, data = plain(seed), HeteroData()
    data["shop"].x = (torch.arange(SHOPS) % CODES)[:, None].float()
    data["user"].update({key: users[key] for key in ("x", "y", "train_mask", "val_mask")})
    buyers = torch.arange(2 * users.num_nodes) // 2
    shops = users.y[buyers] + CLASSES * (torch.arange(len(buyers)) // 3 % 8)
    data["user", "pays", "shop"].edge_index = torch.stack([buyers, shops])
    data["user", "pays", "shop"].edge_attr = (torch.arange(len(buyers)) % 5 / 5)[:, None]
    data["user", "knows", "user"].edge_index = users.edge_index
    return ToUndirected()(data)


def molecules(seed):
    """Rings whose class shows in their atoms and in their bonds, which are codes."""
    with seeded(seed, CPU):
        graphs = []
        for number in range(60):
            label, atoms = number % 2, torch.arange(4 + number % 3)
            ring = torch.stack([atoms, atoms.roll(1)])
            graphs.append(
                Data(
                    x=torch.randn(len(atoms), 3) + label + 0.5 * bool(seed),
                    edge_index=torch.cat([ring, ring.flip(0)], dim=1),
                    edge_attr=(torch.randint(2, atoms.shape) + label).repeat(2),
                    y=torch.tensor([label]),
                    val_mask=torch.tensor([number % 10 < 4]),
                )
            )
    return Batch.from_data_list(graphs)


class Gine(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = pyg.GINEConv(nn.Linear(FEATURES, WIDTH), edge_dim=2)
        self.last = nn.Linear(WIDTH, CLASSES)

    def forward(self, x, edge_index, edge_attr):
        return self.last(self.first(x, edge_index, edge_attr).tanh())


class Relational(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = pyg.RGCNConv(FEATURES, CLASSES, num_relations=5)

    def forward(self, data):
        return {"logits": self.layer(data.x, data.edge_index, data.edge_type), "loss": None}


class Embedded(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.layer = nn.Embedding(CODES, WIDTH), pyg.GCNConv(WIDTH, CLASSES)

    def forward(self, x, edge_index):
        hidden = self.table(x).sum(dim=1) if x.ndim == 2 else self.table(x)
        return hidden, self.layer(hidden, edge_index)


class Mixed(nn.Module):
    """It takes floats, and makes codes of the first column itself."""

    def __init__(self):
        super().__init__()
        self.layer = pyg.SAGEConv(FEATURES - 1 + CODES, CLASSES)

    def forward(self, x, edge_index):
        codes = functional.one_hot(x[:, 0].long(), CODES)
        return self.layer(torch.cat([codes, x[:, 1:]], dim=1), edge_index)


class Sage(nn.Module):
    def __init__(self, hidden):
        super().__init__()
        self.first, self.second = pyg.SAGEConv((-1, -1), hidden), pyg.SAGEConv((-1, -1), CLASSES)
        self.dropout, self.unused = nn.Dropout(0.2), nn.Linear(2, 2)

    def forward(self, x, edge_index):
        return self.second(self.dropout(self.first(x, edge_index).relu()), edge_index)


class OfMolecules(nn.Module):
    def __init__(self):
        super().__init__()
        self.bonds, self.first = nn.Embedding(3, 3), pyg.GINEConv(nn.Linear(3, WIDTH))
        self.last = nn.Linear(WIDTH, 2)

    def forward(self, x, edge_index, edge_attr, batch):
        hidden = self.first(x, edge_index, self.bonds(edge_attr)).relu()
        return self.last(pyg.global_max_pool(hidden, batch)).squeeze()


@dataclass
class Kind:
    make: Callable
    graphs: Callable
    scores: Callable  # of a module on a graph, for the nodes or graphs that have labels
    settings: dict = field(default_factory=dict)

    def trained(self, epochs=15):
        source = self.graphs(0)
        labelled = labelled_part(source)
        with seeded(0, CPU):
            self.scores(module := self.make(), source)
            optimiser = torch.optim.Adam(module.parameters(), 0.03)
            for _ in range(epochs):
                optimiser.zero_grad()
                seen = ~labelled.val_mask
                scores = self.scores(module, source)[seen]
                functional.cross_entropy(scores, labelled.y[seen]).backward()
                optimiser.step()
        return module.eval()

    def wrapped(self, module, **more):
        return regraft.wrap(module, self.graphs(0), **self.settings | more)

    @torch.no_grad()
    def own_answers(self, module, data):
        return self.scores(module, data).softmax(dim=1).numpy()


def labelled_part(data):
    return data["user"] if isinstance(data, HeteroData) else data


def by_dicts(module, data):
    return module(data.x_dict, data.edge_index_dict)["user"]


KINDS = {
    "edge features": Kind(Gine, with_edge_features, lambda m, d: m(d.x, d.edge_index, d.edge_attr)),
    "edge types": Kind(Relational, with_edge_types, lambda m, d: m(d)["logits"]),
    "integers": Kind(Embedded, of_codes, lambda m, d: m(d.x, d.edge_index)[1]),
    "codes among floats": Kind(Mixed, with_codes, lambda m, d: m(d.x, d.edge_index)),
    "to_hetero": Kind(
        lambda: pyg.to_hetero(Sage(WIDTH), shopping(0).metadata(), aggr="mean"),
        shopping,
        by_dicts,
        {"build": Sage, "arguments": {"hidden": WIDTH}},
    ),
    "whole graphs": Kind(
        OfMolecules, molecules, lambda m, d: m(d.x, d.edge_index, d.edge_attr, d.batch)
    ),
}
