"""Sets of graphs, which are classified whole. ``batch`` tells them apart in one ``Graph``."""

from dataclasses import replace
from functools import partial

import numpy as np

from regraft.graphs.graph import Graph


def graph_sizes(graphs: Graph) -> np.ndarray:
    """``[2, G]`` numbers of nodes and of edges."""
    return np.array([np.diff(starts) for _, starts in _index(graphs)])


def chosen_graphs(graphs: Graph, numbers: np.ndarray) -> Graph:
    """Those graphs, in that order, without node ids. It costs only as much as they hold."""
    (node_order, node_starts), (edge_order, edge_starts) = _index(graphs)
    batch, nodes = _runs(node_starts, numbers)
    nodes, edges = node_order[nodes], edge_order[_runs(edge_starts, numbers)[1]]
    return graphs.part(nodes, edges, node_ids=None, batch=batch, **graphs.entries("graph", numbers))


def first_that_fit(graphs: Graph, order: np.ndarray, nodes: int, edges: int) -> Graph:
    """Nameless graphs from ``order``, within those bounds. If none fits, a part of the first."""
    sizes, room = graph_sizes(graphs), np.array([[nodes], [edges]])
    small = order[(sizes[:, order] <= room).all(axis=0)]
    fitting = small[(sizes[:, small].cumsum(axis=1) <= room).all(axis=0)]
    sample = chosen_graphs(graphs, np.sort(fitting) if len(fitting) else order[:1])
    if not len(fitting):
        sample = sample.subgraph(np.arange(min(nodes, sample.num_nodes)))
        sample = sample.with_edges(np.arange(min(edges, sample.num_edges)))
    return replace(sample, graph_ids=None, warnings=())


def _index(graphs: Graph) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    return graphs.of_edges.get(_index, partial(_sorted_by_graph, graphs))


def _sorted_by_graph(graphs: Graph) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    """For nodes and for edges: their order by graph, and where each graph starts in it."""
    assert graphs.batch is not None
    return tuple(
        (
            np.argsort(owners, stable=True),
            np.r_[0, np.bincount(owners, None, graphs.num_items).cumsum()],
        )
        for owners in (graphs.batch, graphs.batch[graphs.edge_index[0]])
    )


def _runs(starts: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each position in the chosen runs: which of them it lies in, and the position."""
    lengths = starts[numbers + 1] - starts[numbers]
    run = np.repeat(np.arange(len(numbers)), lengths)
    return run, np.arange(len(run)) + (starts[numbers] - lengths.cumsum() + lengths)[run]
