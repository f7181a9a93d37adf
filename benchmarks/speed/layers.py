"""One training step, against the stock PyTorch Geometric model of the same size."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from statistics import median

import numpy as np
import torch
from torch import Tensor
from torch_geometric import nn as pyg
from torch_geometric.utils import to_torch_csr_tensor

from benchmarks.speed.rows import Row, ratios
from benchmarks.speed.timing import by_turns
from regraft.graphs.graph import Graph
from regraft.models.backbones import BACKBONES
from regraft.models.backbones.base import HIDDEN
from regraft.models.backbones.gat import HEADS
from regraft.models.tensors import GraphTensors

_CLASSES = 5


class _StockAPPNP(torch.nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.mlp = pyg.MLP([features, HIDDEN, _CLASSES], norm=None, dropout=0.5)
        self.spread = pyg.APPNP(K=10, alpha=0.1)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        return self.spread(self.mlp(x), edges)


def stock_model(name: str, features: int) -> torch.nn.Module:
    if name == "appnp":
        return _StockAPPNP(features)
    model = {"gcn": pyg.GCN, "sage": pyg.GraphSAGE, "gat": partial(pyg.GAT, heads=HEADS)}[name]
    return model(features, HIDDEN, 2, _CLASSES, dropout=0.5)


def step_rows(
    what: str,
    graph: Graph,
    device: torch.device,
    least: float,
    backbones: Iterable[str] = ("appnp", "gcn", "sage", "gat"),
) -> Iterator[Row]:
    """The target is for ``gcn``. What is done once per graph is left out on both sides."""
    tensors = GraphTensors.of(graph, directed=False, device=device)
    x = torch.tensor(
        graph.x if isinstance(graph.x, np.ndarray) else graph.x.toarray(), device=device
    )
    edges = torch.tensor(np.hstack([graph.edge_index, graph.edge_index[::-1]]), device=device)
    for name in backbones:
        sides = [
            partial(BACKBONES[name](graph.num_features, _CLASSES).to(device), tensors),
            partial(stock_model(name, graph.num_features).to(device), x, edges),
        ]
        ours, stock = by_turns([partial(_step, side) for side in sides], device)
        times = f"{1000 * median(ours):.1f} ms against {1000 * median(stock):.1f}"
        target = least if name == "gcn" else None
        yield Row(f"A {name} step, {what}", ratios(stock, ours), least=target, beside=times)
        if name == "gcn":
            matrix = to_torch_csr_tensor(edges.flip(0), size=(len(x), len(x)))
            sides[1] = partial(sides[1].func, x, matrix)
            ours, stock = by_turns([partial(_step, side) for side in sides], device)
            yield Row("  against a sparse adjacency", ratios(stock, ours))


def _step(forward: Callable[[], Tensor]) -> None:
    forward().sum().backward()
