"""One canonical edge list for the many ways of writing the same graph."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs.graph import Graph, weights_or_ones

_ENOUGH_EDGES = 2**20


def simplify_edges(graph: Graph, directed: bool, multigraph: bool = False) -> Graph:
    """Sorted, without self-loops or zero weights. Each edge's fields follow it.

    An undirected edge is listed from its lower row to its higher one. Edges that differ in type,
    features or time are different edges. Equal ones are listed once, unless it is a ``multigraph``.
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
            order = _order(keys, carried)
            keys, carried = keys[order], _at(carried, order)
        else:
            keys.sort()
    keep = np.ones(len(keys), dtype=bool)
    if not multigraph:
        np.not_equal(keys[1:], keys[:-1], out=keep[1:])
        if carried and len(later := np.flatnonzero(~keep)):
            keep[later] = _differ_from_previous(later, carried)
            _refuse_two_weights(graph, keys, carried, np.flatnonzero(~keep), directed)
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


def _order(keys: np.ndarray, carried: dict[str, Any]) -> np.ndarray:
    """By key and then by the fields, so that equal edges are next to each other."""
    order = np.argsort(keys)
    repeats = np.diff(keys[order]) == 0
    tied = np.flatnonzero(np.r_[repeats, False] | np.r_[False, repeats])
    # The weight comes first, and so counts last.
    columns = [
        column for values in carried.values() for column in np.atleast_2d(values[order[tied]].T)
    ]
    order[tied] = order[tied][np.lexsort([*columns, keys[order[tied]]])]
    return order


def _differ_from_previous(edges: np.ndarray, carried: dict[str, Any]) -> np.ndarray:
    """In anything but their weight."""
    differ = np.zeros(len(edges), dtype=bool)
    for name in carried.keys() - {"edge_weight"}:
        one, other = carried[name][edges], carried[name][edges - 1]
        unequal = (one != other) & ~(np.isnan(one) & np.isnan(other))
        differ |= unequal.reshape(len(edges), -1).any(axis=1)
    return differ


def _refuse_two_weights(
    graph: Graph, keys: np.ndarray, carried: dict[str, Any], repeats: np.ndarray, directed: bool
) -> None:
    weights = carried.get("edge_weight")
    if weights is not None and len(clashes := repeats[weights[repeats] != weights[repeats - 1]]):
        at = clashes[0]
        rows = divmod(keys[at], 2 ** graph.num_nodes.bit_length())
        one, other = graph.node_names[list(rows)].tolist()
        hint = "" if directed else " (this model's graphs are undirected; see fit --directed)"
        raise InvalidGraphError(
            f"edge_weight: the edge from node {quoted(one)} to node {quoted(other)} has two "
            f"weights, {weights[at - 1]!s} and {weights[at]!s}; give it one{hint}, or fit with "
            "--multigraph to count each"
        )
