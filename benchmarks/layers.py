"""One training step of each backbone, against the stock PyTorch Geometric model of its size.

.venv/bin/python -m benchmarks.layers GRAPH...
"""

import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor
from torch_geometric import nn as pyg

from regraft.cli.tables import table
from regraft.cli.terminal import show
from regraft.graphs.edges import simplify_edges
from regraft.graphs.formats import read_graph
from regraft.models.backbones import BACKBONES
from regraft.models.backbones.base import HIDDEN
from regraft.models.backbones.gat import HEADS
from regraft.models.devices import CPU
from regraft.models.tensors import GraphTensors

_CLASSES = 5


def stock_model(name: str, features: int) -> Callable[[Tensor, Tensor], Tensor]:
    if name == "appnp":
        mlp = pyg.MLP([features, HIDDEN, _CLASSES], norm=None, dropout=0.5)
        spread = pyg.APPNP(K=10, alpha=0.1)
        return lambda x, edges: spread(mlp(x), edges)
    model = {"gcn": pyg.GCN, "sage": pyg.GraphSAGE, "gat": partial(pyg.GAT, heads=HEADS)}[name]
    return model(features, HIDDEN, 2, _CLASSES, dropout=0.5)


def seconds(forward: Callable[[], Tensor]) -> float:
    """The best of several, after the first has paid for whatever is done once per graph."""
    return min(timeit.repeat(lambda: forward().sum().backward(), number=1, repeat=5))


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(paths: tuple[Path, ...]) -> None:
    rows = []
    for path in paths:
        graph = simplify_edges(read_graph(path, labels=False), directed=False)
        tensors = GraphTensors.of(graph, directed=False, device=CPU)
        x = torch.tensor(graph.x if isinstance(graph.x, np.ndarray) else graph.x.toarray())
        edges = torch.tensor(np.hstack([graph.edge_index, graph.edge_index[::-1]]))
        ratios = [
            seconds(partial(stock_model(name, graph.num_features), x, edges))
            / seconds(partial(build(graph.num_features, _CLASSES), tensors))
            for name, build in BACKBONES.items()
        ]
        rows.append((path.stem, *(f"{ratio:.1f}" for ratio in ratios)))
    show(table(("times as fast", *BACKBONES), rows))


if __name__ == "__main__":
    main()
