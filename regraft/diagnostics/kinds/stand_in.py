"""A graph of a handy size with the source's degrees, to be transformed in its place."""

import numpy as np

from regraft.graphs.edges import simplify_edges
from regraft.graphs.features import compact, dense_columns
from regraft.graphs.graph import Graph, disjoint_union

MOST_NODES = 2048
_MOST_EDGES = 2**16
_MOST_COPIES = 20


def stand_in(source: Graph, columns: np.ndarray, directed: bool, rng: np.random.Generator) -> Graph:
    """With only the given columns.

    A small source is repeated, so that one transform makes many draws. Of a large one some nodes
    are taken, and linked at random so that each keeps its degree, which no subgraph would do.
    """
    share = min(MOST_NODES / source.num_nodes, _MOST_EDGES / max(source.num_edges, 1))
    if share >= 1:
        narrow = Graph(compact(dense_columns(source.x, columns)), source.edge_index)
        return disjoint_union([narrow] * min(int(share), _MOST_COPIES))
    rows = rng.choice(source.num_nodes, max(round(share * source.num_nodes), 2), replace=False)
    ends = np.repeat(np.arange(len(rows)), source.degrees[rows].clip(max=len(rows)))
    edges = rng.permutation(ends)[: len(ends) // 2 * 2].reshape(2, -1)
    return simplify_edges(Graph(compact(dense_columns(source.x[rows], columns)), edges), directed)
