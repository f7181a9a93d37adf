"""Samples of a graph that keep neighbours together."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csgraph

from regraft.graphs.edges import adjacency_matrix
from regraft.graphs.graph import Graph

_NODES_PER_REGION = 64


def regions(graph: Graph, rng: np.random.Generator) -> np.ndarray:
    """``[N]`` numbers of small connected regions, in random order.

    Each node joins the nearest of some random centres. A component that holds no centre is a
    region by itself.
    """
    count = graph.num_nodes
    links = adjacency_matrix(graph, directed=False)
    links.indices, links.indptr = links.indices.astype(np.int32), links.indptr.astype(np.int32)
    centres = rng.choice(count, max(1, count // _NODES_PER_REGION), replace=False)
    *_, nearest = csgraph.dijkstra(
        links, indices=centres, unweighted=True, min_only=True, return_predecessors=True
    )
    _, component = csgraph.connected_components(links, directed=False)
    return rng.permutation(2 * count)[np.where(nearest >= 0, nearest, count + component)]


def local_order(graph: Graph, rng: np.random.Generator) -> np.ndarray:
    """All rows, region by region, so that any stretch of them is rich in edges."""
    return np.lexsort((rng.random(graph.num_nodes), regions(graph, rng)))


def bounded_subgraph(
    graph: Graph, nodes: np.ndarray, most_edges: int, rng: np.random.Generator
) -> Graph:
    """The subgraph on ascending ``nodes``, without ids and with at most ``most_edges`` edges."""
    sample = replace(graph.subgraph(nodes), node_ids=None, warnings=())
    if sample.num_edges <= most_edges:
        return sample
    return sample.with_edges(np.sort(rng.choice(sample.num_edges, most_edges, replace=False)))
