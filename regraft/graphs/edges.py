"""One canonical edge list for the many ways of writing the same graph."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs.graph import Graph, weights_or_ones

_ENOUGH_EDGES = 2**20


def simplify_edges(graph: Graph, directed: bool) -> Graph:
    """Each edge once, sorted, without self-loops or zero weights.

    An undirected edge is listed from its lower row to its higher one.
    """
    bits = graph.num_nodes.bit_length()
    source, target = graph.edge_index.astype(np.int32 if 2 * bits < 32 else np.int64, copy=False)
    if not directed:
        source, target = np.minimum(source, target), np.maximum(source, target)
    keys, weights, is_link = source << bits | target, graph.edge_weight, source != target
    if not is_link.all():
        keys, weights = keys[is_link], None if weights is None else weights[is_link]
    del source, target
    if not (keys[1:] > keys[:-1]).all():  # so that a stored graph is not sorted a second time
        if weights is None:
            keys.sort()
        else:
            order = np.argsort(keys)
            keys, weights = keys[order], weights[order]
            _refuse_two_weights(graph, keys, weights, directed)
    keep = np.ones(len(keys), dtype=bool)
    np.not_equal(keys[1:], keys[:-1], out=keep[1:])
    if weights is not None:
        keep &= weights > 0
        weights = None if (weights[keep] == 1).all() else weights[keep]
    keys = keys if keep.all() else keys.compress(keep)
    edge_index = np.empty((2, len(keys)), dtype=np.int64)
    np.right_shift(keys, bits, out=edge_index[0])
    np.bitwise_and(keys, 2**bits - 1, out=edge_index[1])
    if (
        weights is None
        and graph.edge_weight is None
        and np.array_equal(edge_index, graph.edge_index)
    ):
        return graph
    return replace(graph, edge_index=edge_index, edge_weight=weights)


def spread_edges(edges: np.ndarray) -> np.ndarray:
    """Up to about a million of ``[2, E]`` edges, evenly spaced: enough for any mean over them."""
    return edges[:, :: 1 + edges.shape[1] // _ENOUGH_EDGES]


def adjacency_matrix(graph: Graph, directed: bool) -> sparse.csr_array:
    """``[N, N]`` float64 weights of a simplified graph. Rows are targets, columns sources."""
    source, target = graph.edge_index
    size = (graph.num_nodes, graph.num_nodes)
    matrix = sparse.csr_array((weights_or_ones(graph).astype(np.float64), (target, source)), size)
    return matrix if directed else (matrix + matrix.T).tocsr()


def _refuse_two_weights(
    graph: Graph, keys: np.ndarray, weights: np.ndarray, directed: bool
) -> None:
    clashes = np.flatnonzero((keys[1:] == keys[:-1]) & (weights[1:] != weights[:-1]))
    if len(clashes):
        at = clashes[0]
        rows = divmod(keys[at], 2 ** graph.num_nodes.bit_length())
        one, other = graph.node_names[list(rows)].tolist()
        hint = "" if directed else " (this model's graphs are undirected; see fit --directed)"
        raise InvalidGraphError(
            f"edge_weight: the edge from node {quoted(one)} to node {quoted(other)} has two "
            f"weights, {weights[at]!s} and {weights[at + 1]!s}; give it one{hint}"
        )
