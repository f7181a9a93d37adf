"""Features that come from the edges alone. Direction, weights and repeats play no part."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from regraft.graphs.features import widened
from regraft.graphs.graph import Graph

STRUCTURAL_NAMES = tuple(
    f"structure: {name}"
    for name in (
        "degree",
        "neighbours' mean degree",
        "neighbours' top degree",
        "clustering",
        "rank",
    )
)
_DAMPING = 0.85
_RANK_STEPS = 30


def with_structural_features(graph: Graph) -> Graph:
    """Degrees and PageRank are given as logarithms, and the rank of an average node is 1."""
    links = _simple_adjacency(graph)
    degrees = np.diff(links.indptr)
    sizes, shares = np.log1p(degrees), 1 / degrees.clip(min=1)
    rank = np.ones(graph.num_nodes)
    for _ in range(_RANK_STEPS):
        rank = 1 - _DAMPING + _DAMPING * (links @ (rank * shares))
    columns = [
        sizes,
        (links @ sizes) * shares,
        (links * sizes).max(axis=1).toarray().ravel(),
        2 * _triangles(links, degrees) * shares / (degrees - 1).clip(min=1),
        np.log(rank),
    ]
    names = (*(graph.feature_names or ()), *STRUCTURAL_NAMES)
    return replace(graph, x=widened(graph.x, np.column_stack(columns)), feature_names=names)


def _simple_adjacency(graph: Graph) -> sparse.csr_array:
    source, target = graph.edge_index
    is_link = source != target
    if graph.edge_weight is not None:
        is_link &= graph.edge_weight > 0
    size = graph.num_nodes, graph.num_nodes
    links = sparse.csr_array((np.ones(is_link.sum()), (source[is_link], target[is_link])), size)
    return (links + links.T).sign()


def _triangles(links: sparse.csr_array, degrees: np.ndarray) -> np.ndarray:
    """With each edge pointing to its busier end, a hub makes no quadratic number of paths."""
    order = np.argsort(degrees, kind="stable")
    up = sparse.triu(links[order][:, order], format="csr")
    by_ends, by_upper_two = (up @ up) * up, (up.T @ up) * up
    counts = np.empty(len(order))
    counts[order] = by_ends.sum(axis=0) + by_ends.sum(axis=1) + by_upper_two.sum(axis=1)
    return counts
