"""One canonical edge list for the many ways of writing the same graph."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs.graph import Graph, weights_or_ones


def simplify_edges(graph: Graph, directed: bool) -> Graph:
    """Each edge once, sorted, without self-loops or zero weights.

    An undirected edge is listed from its lower row to its higher one.
    """
    graph = graph.with_edges(graph.edge_index[0] != graph.edge_index[1])
    source, target = graph.edge_index
    if not directed:
        source, target = np.minimum(source, target), np.maximum(source, target)
    keys = source * graph.num_nodes + target
    weights = graph.edge_weight
    if weights is None:
        keys = np.sort(keys)
        keep = np.diff(keys, prepend=-1) != 0
    else:
        order = np.argsort(keys)
        keys, weights = keys[order], weights[order]
        _refuse_two_weights(graph, keys, weights, directed)
        keep = (np.diff(keys, prepend=-1) != 0) & (weights > 0)
        weights = None if (weights[keep] == 1).all() else weights[keep]
    edge_index = np.stack(np.divmod(keys[keep], graph.num_nodes))
    return replace(graph, edge_index=edge_index, edge_weight=weights)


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
        one, other = graph.ids[list(divmod(keys[at], graph.num_nodes))].tolist()
        hint = "" if directed else " (this model's graphs are undirected; see fit --directed)"
        raise InvalidGraphError(
            f"edge_weight: the edge from node {quoted(one)} to node {quoted(other)} has two "
            f"weights, {weights[at]!s} and {weights[at + 1]!s}; give it one{hint}"
        )
