"""One canonical edge list for the many ways of writing the same graph."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs.graph import Graph, weights_or_ones

_ENOUGH_EDGES = 2**20


def simplify_edges(graph: Graph, directed: bool) -> Graph:
    """Each edge once, sorted, without self-loops or zero weights. Its fields follow it.

    An undirected edge is listed from its lower row to its higher one.
    """
    bits = graph.num_nodes.bit_length()
    source, target = graph.edge_index.astype(np.int32 if 2 * bits < 32 else np.int64, copy=False)
    if not directed:
        source, target = np.minimum(source, target), np.maximum(source, target)
    keys, carried, is_link = source << bits | target, graph.present("edge"), source != target
    if not is_link.all():
        keys, carried = keys[is_link], _at(carried, is_link)
    del source, target
    if not (keys[1:] > keys[:-1]).all():  # so that a stored graph is not sorted a second time
        if carried:
            order = np.argsort(keys)
            keys, carried = keys[order], _at(carried, order)
            _refuse_two_values(graph, keys, carried, directed)
        else:
            keys.sort()
    keep = np.ones(len(keys), dtype=bool)
    np.not_equal(keys[1:], keys[:-1], out=keep[1:])
    if "edge_weight" in carried:
        keep &= carried["edge_weight"] > 0
    if not keep.all():
        keys, carried = keys.compress(keep), _at(carried, keep)
    edge_index = np.empty((2, len(keys)), dtype=np.int64)
    np.right_shift(keys, bits, out=edge_index[0])
    np.bitwise_and(keys, 2**bits - 1, out=edge_index[1])
    if not carried and np.array_equal(edge_index, graph.edge_index):
        return graph
    if "edge_weight" in carried and (carried["edge_weight"] == 1).all():
        carried["edge_weight"] = None
    return replace(graph, edge_index=edge_index, **carried)


def spread_edges(edges: np.ndarray) -> np.ndarray:
    """Up to about a million of ``[2, E]`` edges, evenly spaced: enough for any mean over them."""
    return edges[:, :: 1 + edges.shape[1] // _ENOUGH_EDGES]


def adjacency_matrix(graph: Graph, directed: bool) -> sparse.csr_array:
    """``[N, N]`` float64 weights of a simplified graph. Rows are targets, columns sources."""
    source, target = graph.edge_index
    size = (graph.num_nodes, graph.num_nodes)
    matrix = sparse.csr_array((weights_or_ones(graph).astype(np.float64), (target, source)), size)
    return matrix if directed else (matrix + matrix.T).tocsr()


def _at(carried: dict[str, Any], index: np.ndarray) -> dict[str, Any]:
    return {name: values[index] for name, values in carried.items()}


def _refuse_two_values(
    graph: Graph, keys: np.ndarray, carried: dict[str, Any], directed: bool
) -> None:
    is_repeat = keys[1:] == keys[:-1]
    for name, values in carried.items():
        differs = (values[1:] != values[:-1]).any(axis=tuple(range(1, values.ndim)))
        if len(clashes := np.flatnonzero(is_repeat & differs)):
            at = clashes[0]
            rows = divmod(keys[at], 2 ** graph.num_nodes.bit_length())
            one, other = graph.node_names[list(rows)].tolist()
            hint = "" if directed else " (this model's graphs are undirected; see fit --directed)"
            raise InvalidGraphError(
                f"{name}: the edge from node {quoted(one)} to node {quoted(other)} has two "
                f"{name.removeprefix('edge_')}s, {values[at]!s} and {values[at + 1]!s}; "
                f"give it one{hint}"
            )
