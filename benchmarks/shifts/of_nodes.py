"""Shifts in which nodes of a labelled graph are there."""

import numpy as np
from numpy.random import Generator

from regraft.graphs.graph import Graph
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


def thin_commonest(graph: Graph, rng: Generator, keep: float) -> Graph:
    assert graph.y is not None
    commonest = np.bincount(graph.y[graph.y >= 0]).argmax()
    stays = (graph.y != commonest) | (rng.random(graph.num_nodes) < keep)
    return graph.subgraph(np.flatnonzero(stays))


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


def drop_best_linked(graph: Graph, rng: Generator, share: float) -> Graph:
    degrees = np.bincount(graph.edge_index.ravel(), minlength=graph.num_nodes)
    order = np.lexsort((rng.random(graph.num_nodes), -degrees))
    return graph.subgraph(np.sort(order[round(share * graph.num_nodes) :]))


def sample_nodes(graph: Graph, rng: Generator, keep: float) -> Graph:
    return graph.subgraph(np.flatnonzero(rng.random(graph.num_nodes) < keep))


def piece(graph: Graph, rng: Generator, nodes: int) -> Graph:
    return graph.subgraph(np.sort(local_order(graph, rng)[:nodes]))
