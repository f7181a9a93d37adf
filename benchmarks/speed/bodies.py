"""Request bodies that all differ, so that no cache of answers or graphs could help."""

import json
from dataclasses import replace

import numpy as np

from regraft.graphs.formats import to_npz
from regraft.graphs.formats.archives import ArrayArchive
from regraft.graphs.graph import Graph
from regraft.graphs.sampling import local_order


def as_npz(graph: Graph) -> bytes:
    """With each edge in both directions, as PyG needs it."""
    edges = np.hstack([graph.edge_index, graph.edge_index[::-1]])
    return to_npz(replace(graph.without_labels(), edge_index=edges))


def as_json(graph: Graph) -> bytes:
    archive = ArrayArchive(as_npz(graph))
    return json.dumps({name: archive.read(name).tolist() for name in archive.names}).encode()


def varied(graph: Graph, rng: np.random.Generator) -> Graph:
    """Its nodes in another order, less one in a hundred."""
    return graph.subgraph(rng.permutation(graph.num_nodes)[graph.num_nodes // 100 :])


def pieces(graph: Graph, nodes: int, count: int, rng: np.random.Generator) -> list[Graph]:
    """Neighbourhoods of it, from different starting points."""
    order = local_order(graph, rng)
    starts = rng.choice(graph.num_nodes - nodes, count, replace=False)
    return [graph.subgraph(order[start : start + nodes]) for start in starts]
