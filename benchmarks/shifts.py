"""Ways of making a shifted graph from a labelled one."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy import sparse
from sklearn.neighbors import kneighbors_graph

from regraft.graphs.edges import simplify_edges
from regraft.graphs.graph import Graph, compact
from regraft.graphs.sampling import local_order


def thin_classes(graph: Graph, rng: Generator, classes: int, keep: float) -> Graph:
    """Keep only the share ``keep`` of the nodes of some randomly chosen classes."""
    assert graph.y is not None
    thinned = rng.choice(graph.y.max() + 1, classes, replace=False)
    stays = ~np.isin(graph.y, thinned) | (rng.random(graph.num_nodes) < keep)
    return graph.subgraph(np.flatnonzero(stays))


def grow_class(graph: Graph, rng: Generator, keep: float) -> Graph:
    assert graph.y is not None
    return thin_classes(graph, rng, classes=graph.y.max(), keep=keep)


def one_class(graph: Graph, rng: Generator) -> Graph:
    assert graph.y is not None
    return graph.subgraph(np.flatnonzero(graph.y == rng.choice(graph.y[graph.y >= 0])))


def positives(graph: Graph, rng: Generator, share: float) -> Graph:
    """Thin class 1 of two until it makes up ``share`` of the nodes."""
    assert graph.y is not None
    keep = share / (1 - share) * (graph.y == 0).sum() / (graph.y == 1).sum()
    return graph.subgraph(np.flatnonzero((graph.y == 0) | (rng.random(graph.num_nodes) < keep)))


def select_by_column(graph: Graph, rng: Generator, keep: float) -> Graph:
    """Other nodes arrive, but their features mean what they did, so repairing them is wrong."""
    column = graph.x[
        :, rng.choice(np.flatnonzero(graph.x.std(axis=0) > graph.x.std(axis=0).mean()))
    ]
    order = np.lexsort((rng.random(graph.num_nodes), rng.choice([-1, 1]) * column))
    return graph.subgraph(np.sort(order[: round(keep * graph.num_nodes)]))


def zero_columns(graph: Graph, rng: Generator, share: float) -> Graph:
    return replace(graph, x=compact(graph.x * (rng.random(graph.num_features) >= share)))


def drop_entries(graph: Graph, rng: Generator, share: float) -> Graph:
    x = sparse.csr_array(graph.x, copy=True)
    x.data *= rng.random(x.nnz) >= share
    return replace(graph, x=compact(x))


def add_entries(graph: Graph, rng: Generator, share: float) -> Graph:
    """Give each node a copy of part of a random other node's features."""
    strays = drop_entries(
        replace(graph, x=graph.x[rng.permutation(graph.num_nodes)]), rng, 1 - share
    )
    return replace(graph, x=compact(graph.x + strays.x))


def translate(graph: Graph, rng: Generator, deviations: float) -> Graph:
    step = deviations * graph.x.std(axis=0) * rng.normal(size=graph.num_features)
    return replace(graph, x=compact(graph.x + step))


def pull(graph: Graph, rng: Generator, amount: float) -> Graph:
    """Move all nodes towards one class's mean. In the means alone, that class seems to grow."""
    assert graph.y is not None
    members = graph.x[graph.y == rng.integers(graph.y.max() + 1)]
    return replace(
        graph, x=compact(graph.x + amount * (members.mean(axis=0) - graph.x.mean(axis=0)))
    )


def move_classes(graph: Graph, rng: Generator, deviations: float) -> Graph:
    """Translate each class in a direction of its own."""
    assert graph.y is not None
    steps = (
        deviations * graph.x.std(axis=0) * rng.normal(size=(graph.y.max() + 1, graph.num_features))
    )
    return replace(graph, x=compact(graph.x + steps[graph.y]))


def add_noise(graph: Graph, rng: Generator, deviations: float) -> Graph:
    noise = deviations * graph.x.std(axis=0) * rng.normal(size=graph.x.shape)
    return replace(graph, x=compact(graph.x + noise))


def rescale_columns(graph: Graph, rng: Generator, log_spread: float) -> Graph:
    factors = np.exp(log_spread * rng.normal(size=graph.num_features))
    return replace(graph, x=compact(graph.x * factors))


def change_units(graph: Graph, rng: Generator, share: float) -> Graph:
    """Some columns are now given as Fahrenheit is for Celsius."""
    changed = rng.random(graph.num_features) < share
    converted = 1.8 * graph.x + 2 * graph.x.std(axis=0)
    return replace(graph, x=compact(np.where(changed, converted, graph.x)))


def saturate(graph: Graph, _rng: Generator) -> Graph:
    """Every column is cut off at its upper third, as by a sensor at the end of its range."""
    return replace(graph, x=compact(np.minimum(graph.x, np.quantile(graph.x, 2 / 3, axis=0))))


def swap_columns(graph: Graph, rng: Generator, share: float) -> Graph:
    order = np.arange(graph.num_features)
    moved = rng.random(graph.num_features) < share
    order[moved] = rng.permutation(order[moved])
    return replace(graph, x=compact(graph.x[:, order]))


def blank_nodes(graph: Graph, rng: Generator, share: float) -> Graph:
    return replace(graph, x=compact(graph.x * (rng.random((graph.num_nodes, 1)) >= share)))


def add_edges(graph: Graph, rng: Generator, times: float) -> Graph:
    strays = rng.integers(graph.num_nodes, size=(2, round(times * graph.num_edges)))
    return _with(graph, np.hstack([graph.edge_index, strays]))


def link_by_class(graph: Graph, rng: Generator, odds: float) -> Graph:
    """New edges, about four per node. One within a class is ``odds`` times as likely as another."""
    assert graph.y is not None
    pairs = rng.integers(graph.num_nodes, size=(2, 20 * graph.num_nodes))
    chances = np.where(graph.y[pairs[0]] == graph.y[pairs[1]], odds, 1)
    return _with(graph, rng.choice(pairs, 2 * graph.num_nodes, p=chances / chances.sum(), axis=1))


def link_nearest(graph: Graph, neighbours: int) -> Graph:
    return _with(graph, np.array(kneighbors_graph(graph.x, neighbours).nonzero(), dtype=np.int64))


def drop_edges(graph: Graph, rng: Generator, share: float) -> Graph:
    return graph.with_edges(rng.random(graph.num_edges) >= share)


def rewire(graph: Graph, rng: Generator, share: float) -> Graph:
    edges = graph.edge_index.copy()
    moved = rng.random(graph.num_edges) < share
    edges[1, moved] = rng.integers(graph.num_nodes, size=moved.sum())
    return _with(graph, edges)


def cross_classes(graph: Graph, rng: Generator) -> Graph:
    """Random edges, of which only those between different classes stay."""
    assert graph.y is not None
    rewired = rewire(graph, rng, 1.0)
    ends = graph.y[rewired.edge_index]
    return rewired.with_edges(ends[0] != ends[1])


def piece(graph: Graph, rng: Generator, nodes: int) -> Graph:
    return graph.subgraph(np.sort(local_order(graph, rng)[:nodes]))


def _with(graph: Graph, edges: np.ndarray) -> Graph:
    return simplify_edges(replace(graph, edge_index=edges), directed=False)
