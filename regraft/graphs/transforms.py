"""GraphMETRO's five random transforms of a graph, and the pool of their compositions.

They take and return graphs with simplified edges. Labels and masks follow their nodes.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator

from regraft.graphs.edges import simplify_edges
from regraft.graphs.features import column_moments, compact
from regraft.graphs.graph import Graph

STRENGTH = 0.5
_RADIUS = 2
_SMALLEST_SUBGRAPH = 0.25  # of the nodes

# Ascending numbers of transforms, from 1. The empty entry is the identity.
Entry: TypeAlias = tuple[int, ...]


class Transformed(NamedTuple):
    graph: Graph
    kept: np.ndarray  # the original row of each of its nodes, ascending

    def followed_by(self, later: "Transformed") -> "Transformed":
        return Transformed(later.graph, self.kept[later.kept])


def random_subgraph(graph: Graph, rng: Generator, directed: bool) -> Transformed:
    """The union of as few random two-hop balls as hold a quarter of the nodes."""
    source, target = graph.edge_index
    # Each node learns the earliest turn at which a centre within the radius is drawn.
    turn = rng.permutation(graph.num_nodes)
    for _ in range(_RADIUS):
        earlier = turn.copy()
        np.minimum.at(turn, target, earlier[source])
        np.minimum.at(turn, source, earlier[target])
    last = np.quantile(turn, _SMALLEST_SUBGRAPH, method="inverted_cdf")
    return _with_nodes(graph, turn <= last)


def drop_nodes(graph: Graph, rng: Generator, directed: bool) -> Transformed:
    while not (stays := rng.random(graph.num_nodes) >= STRENGTH).any():
        pass
    return _with_nodes(graph, stays)


def drop_edges(graph: Graph, rng: Generator, directed: bool) -> Transformed:
    return _with_all_nodes(graph.with_edges(rng.random(graph.num_edges) >= STRENGTH))


def add_edges(graph: Graph, rng: Generator, directed: bool) -> Transformed:
    """Half as many again, between unlinked nodes. Each has the fields of some existing edge."""
    nodes, edges = graph.num_nodes, graph.num_edges
    pairs = nodes * (nodes - 1) // (1 if directed else 2)
    taken = np.unique(graph.edge_index[0] * nodes + graph.edge_index[1])
    linked = len(taken)
    wanted = max(min(round(STRENGTH * edges), pairs - linked), 0)
    while missing := linked + wanted - len(taken):
        ends = rng.integers(nodes, size=(2, 16 + 2 * missing * pairs // (pairs - len(taken))))
        source, target = ends if directed else np.sort(ends, axis=0)
        new = np.setdiff1d((source * nodes + target)[source != target], taken)
        taken = np.concatenate([taken, rng.permutation(new)[:missing]])
    edge_index = np.hstack([graph.edge_index, np.divmod(taken[linked:], nodes)])
    if graph.present("edge"):
        graph = graph.with_edges(np.concatenate([np.arange(edges), rng.choice(edges, wanted)]))
    grown = replace(graph, edge_index=edge_index)
    return _with_all_nodes(simplify_edges(grown, directed, multigraph=True))


def add_noise(graph: Graph, rng: Generator, directed: bool) -> Transformed:
    """Half of each column's standard deviation. This makes sparse features dense."""
    x = rng.standard_normal(graph.x.shape, dtype=np.float32)
    x *= STRENGTH * np.sqrt(column_moments(graph.x)[1], dtype=np.float32)
    return _with_all_nodes(replace(graph, x=compact(x + graph.x)))


# Stored models depend on this order. Transform i is output i, and output 0 is "no shift".
TRANSFORMS: dict[str, Callable[[Graph, Generator, bool], Transformed]] = {
    "random_subgraph": random_subgraph,
    "drop_nodes": drop_nodes,
    "drop_edges": drop_edges,
    "add_edges": add_edges,
    "add_noise": add_noise,
}
OUTPUTS = 1 + len(TRANSFORMS)
SINGLES: tuple[Entry, ...] = tuple(combinations(range(1, OUTPUTS), 1))
_LEFT_OUT = {(1, 2), (3, 4)}  # the first may leave almost no node, and the second cancels out
POOL: tuple[Entry, ...] = (
    (),
    *SINGLES,
    *(pair for pair in combinations(range(1, OUTPUTS), 2) if pair not in _LEFT_OUT),
)


def transform(graph: Graph, entry: Entry, rng: Generator, directed: bool) -> Transformed:
    result, functions = _with_all_nodes(graph), list(TRANSFORMS.values())
    for number in entry:
        result = result.followed_by(functions[number - 1](result.graph, rng, directed))
    return result


def multi_hot(entry: Entry) -> np.ndarray:
    """``[OUTPUTS]`` float32: which transforms an entry holds."""
    return np.isin(np.arange(OUTPUTS), entry or 0).astype(np.float32)


def _with_nodes(graph: Graph, stays: np.ndarray) -> Transformed:
    kept = np.flatnonzero(stays)
    return Transformed(graph.subgraph(kept), kept)


def _with_all_nodes(graph: Graph) -> Transformed:
    return Transformed(graph, np.arange(graph.num_nodes))
