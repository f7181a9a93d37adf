"""Edges for data that is published without any."""

from dataclasses import replace

import numpy as np
from sklearn.neighbors import NearestNeighbors

from regraft.graphs.edges import simplify_edges
from regraft.graphs.graph import Graph

NO_EDGES = np.zeros((2, 0), dtype=np.int64)


def joined_to_nearest(graph: Graph, points: np.ndarray, count: int) -> Graph:
    """``graph`` with an edge from each node to the ``count`` others whose points are closest."""
    count = min(count, len(points) - 1)
    if not count:
        return graph
    nearest = NearestNeighbors(n_neighbors=count).fit(points).kneighbors(return_distance=False)
    edges = np.stack([np.arange(len(points)).repeat(count), nearest.ravel()])
    return simplify_edges(replace(graph, edge_index=edges), directed=False)
