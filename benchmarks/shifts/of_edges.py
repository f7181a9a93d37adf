"""Shifts of a labelled graph's edges."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from sklearn.neighbors import kneighbors_graph

from regraft.graphs.edges import adjacency_matrix, simplify_edges
from regraft.graphs.graph import Graph


def add_edges(graph: Graph, rng: Generator, times: float) -> Graph:
    strays = rng.integers(graph.num_nodes, size=(2, round(times * graph.num_edges)))
    return _with(graph, np.hstack([graph.edge_index, strays]))


def add_hubs(graph: Graph, rng: Generator, hubs: int) -> Graph:
    """Every node gets one more edge, to one of a few."""
    nodes = np.arange(graph.num_nodes)
    ends = rng.choice(rng.choice(nodes, hubs, replace=False), graph.num_nodes)
    return _with(graph, np.hstack([graph.edge_index, [nodes, ends]]))


def close_paths(graph: Graph, rng: Generator, times: float) -> Graph:
    """New edges to neighbours' neighbours."""
    links = adjacency_matrix(graph, directed=False)
    paths = np.array((links @ links).nonzero(), dtype=np.int64)
    new = rng.choice(paths, round(times * graph.num_edges), axis=1)
    return _with(graph, np.hstack([graph.edge_index, new]))


def link_by_class(graph: Graph, rng: Generator, odds: float) -> Graph:
    """New edges, about four per node. One within a class is ``odds`` times as likely as another."""
    assert graph.y is not None
    pairs = rng.integers(graph.num_nodes, size=(2, 20 * graph.num_nodes))
    chances = np.where(graph.y[pairs[0]] == graph.y[pairs[1]], odds, 1)
    return _with(graph, rng.choice(pairs, 2 * graph.num_nodes, p=chances / chances.sum(), axis=1))


def link_nearest(graph: Graph, neighbours: int) -> Graph:
    return _with(graph, np.array(kneighbors_graph(graph.x, neighbours).nonzero(), dtype=np.int64))


def relink_nearest(graph: Graph, _rng: Generator, neighbours: int) -> Graph:
    return link_nearest(graph, neighbours)


def drop_edges(graph: Graph, rng: Generator, share: float) -> Graph:
    return graph.with_edges(rng.random(graph.num_edges) >= share)


def rewire(graph: Graph, rng: Generator, share: float) -> Graph:
    return _move_ends(graph, rng, share, to=np.arange(graph.num_nodes))


def attract(graph: Graph, rng: Generator, share: float) -> Graph:
    """Some edges move one end to the commonest class, as when fraud links to honest accounts."""
    assert graph.y is not None
    commonest = np.flatnonzero(graph.y == np.bincount(graph.y).argmax())
    return _move_ends(graph, rng, share, to=commonest)


def cross_classes(graph: Graph, rng: Generator) -> Graph:
    """Random edges, of which only those between different classes stay."""
    assert graph.y is not None
    rewired = rewire(graph, rng, 1.0)
    ends = graph.y[rewired.edge_index]
    return rewired.with_edges(ends[0] != ends[1])


def _move_ends(graph: Graph, rng: Generator, share: float, to: np.ndarray) -> Graph:
    edges = graph.edge_index.copy()
    moved = rng.random(graph.num_edges) < share
    edges[1, moved] = rng.choice(to, moved.sum())
    return _with(graph, edges)


def _with(graph: Graph, edges: np.ndarray) -> Graph:
    return simplify_edges(replace(graph, edge_index=edges), directed=False)
