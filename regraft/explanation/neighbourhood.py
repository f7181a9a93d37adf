"""The part of a graph that an item's answer is studied on, small enough to answer many times."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from regraft.explanation.removal import Input
from regraft.graphs.edges import adjacency_matrix
from regraft.graphs.features import Features, compact, stacked
from regraft.graphs.graph import Graph, weights_or_ones
from regraft.graphs.sets import chosen_graphs
from regraft.limits import claim_memory
from regraft.models.architecture import Architecture
from regraft.models.backbones.appnp import STEPS
from regraft.models.classifier import Classifier

# Work is counted in the time that a node with no features and no edges takes.
_BUDGET = 500
_BUDGET_FOR_OWN_EDGES = 2000
_PER_EDGE, _PER_ENCODED_EDGE = 0.1, 0.4
_PER_DENSE_VALUE, _PER_SPARSE_VALUE = 0.01, 0.03
_TELEPORT = 0.15
_BYTES_PER_EDGE, _BYTES_PER_NODE = 120, 80


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    graph: Graph  # unscaled, with the explained item as its only one
    rows: np.ndarray  # [n]: of each node in the whole graph
    edge_rows: np.ndarray | None  # [e]: of each edge there; a whole graph needs none
    centre: int | None  # the explained node; a whole graph has none
    nearness: np.ndarray  # [n], positive for its own nodes and 0 for the stand-ins
    # [n, width]: what the rim's filled gaps and summaries of edges lack, for the edges that it lost
    offsets: Features | None = None

    @cached_property
    def nodes(self) -> np.ndarray:
        """Without the stand-ins."""
        return np.flatnonzero(self.nearness)

    @cached_property
    def edges(self) -> np.ndarray:
        """Without those to stand-ins."""
        return np.flatnonzero(self.nearness[self.graph.edge_index].all(axis=0))

    @cached_property
    def links(self) -> sparse.csr_array:
        """``[n, n]`` weights, whatever the direction."""
        return adjacency_matrix(self.graph, directed=False)

    @property
    def is_cut(self) -> bool:
        return len(self.nodes) < self.graph.num_nodes

    def scale(self, classifier: Classifier, copies: Graph) -> Graph:
        """Of one or more copies of its graph, which may each lack an input."""
        scaled = classifier.scale(copies)
        if self.offsets is None:
            return scaled
        offsets = stacked([self.offsets] * (copies.num_nodes // len(self.rows)))
        return replace(scaled, x=compact(scaled.x + offsets))

    def in_whole(self, one: Input) -> Input:
        rows = self.edge_rows if one.kind == "edge" else self.rows
        assert rows is not None
        return one._replace(at=int(rows[one.at]))


def neighbourhood_of(
    classifier: Classifier, graph: Graph, scaled: Graph, item: int
) -> Neighbourhood:
    """``item`` is the row of a node, or the number of a graph."""
    shape = classifier.architecture
    claim_memory(_BYTES_PER_EDGE * graph.num_edges + _BYTES_PER_NODE * graph.num_nodes)
    if graph.batch is not None:
        part, rows = chosen_graphs(graph, np.array([item])), np.flatnonzero(graph.batch == item)
        return Neighbourhood(part, rows, None, None, np.ones(len(rows)))
    nearness = _nearness(graph, item, shape)
    cut_edges, cut_weights = _edges_to_stand_ins(graph, nearness > 0, shape.directed)
    rows = np.union1d(np.flatnonzero(nearness), graph.edge_index[:, cut_edges])
    edges = np.flatnonzero(nearness[graph.edge_index].all(axis=0))
    edge_rows = np.r_[edges, cut_edges]
    part = graph.part(rows, edge_rows, predict_mask=rows == item, node_ids=None)
    if len(cut_edges):
        part = replace(part, edge_weight=np.r_[weights_or_ones(graph)[edges], cut_weights])
    near = Neighbourhood(part, rows, edge_rows, int(rows.searchsorted(item)), nearness[rows])
    if near.is_cut and classifier.encoder and not shape.module:
        return replace(near, offsets=compact(scaled.x[rows] - classifier.scale(part).x))
    return near


def _nearness(graph: Graph, node: int, shape: Architecture) -> np.ndarray:
    """``[N]`` personalised PageRank of the nearest nodes that fit the budget, and 0 elsewhere."""
    links = adjacency_matrix(graph, directed=False)
    degrees, ranks = links.sum(axis=1).clip(min=1e-30), np.zeros(graph.num_nodes)
    for _ in range(STEPS + 2):  # the farthest nodes' own edges set their weight
        ranks = (1 - _TELEPORT) * (links @ (ranks / degrees))
        ranks[node] += _TELEPORT
    ranks = ranks.clip(min=1e-30)  # a wrapped module may hear even from nodes with no path to it
    hops = np.full(graph.num_nodes, 2)
    hops[links[[node]].indices], hops[node] = 1, 0
    order = np.lexsort((-ranks, hops))
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    of_nodes, per_edge = _work_by_part(graph, shape)
    edges_added = np.bincount(place[graph.edge_index].max(axis=0), minlength=len(order))
    work = np.cumsum(of_nodes[order] + per_edge * edges_added)
    direct = min(np.count_nonzero(hops < 2), int(work.searchsorted(_BUDGET_FOR_OWN_EDGES)))
    ranks[order[max(int(work.searchsorted(_BUDGET)), direct, 2) :]] = 0
    return ranks if shape.module else np.where(ranks > 1e-30, ranks, 0)


def _edges_to_stand_ins(
    graph: Graph, is_inside: np.ndarray, directed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """A node at the rim keeps one edge out, drawn by weight, with the weight of all that it lost.

    This is neighbour sampling (Hamilton et al., 2017). Without it, the rim would have low degrees,
    and count for several times what it does in the whole graph.
    """
    source_inside, target_inside = is_inside[graph.edge_index]
    cut = np.flatnonzero(source_inside != target_inside)
    weights, leaves = weights_or_ones(graph)[cut], source_inside[cut]
    groups = 2 * np.where(leaves, *graph.edge_index[:, cut]) + (leaves & directed)
    order = np.argsort(
        np.random.default_rng(0).exponential(size=len(cut)) / weights.clip(min=1e-30)
    )
    _, first, group = np.unique(groups[order], return_index=True, return_inverse=True)
    totals = np.bincount(group, weights[order]).clip(max=np.finfo(np.float32).max)
    return cut[order[first]], totals.astype(np.float32)


def _work_by_part(graph: Graph, shape: Architecture) -> tuple[np.ndarray, float]:
    """Of each node, and of an edge."""
    if isinstance(graph.x, np.ndarray) or shape.module:
        values = np.full(graph.num_nodes, _PER_DENSE_VALUE * shape.width)
    else:
        values = _PER_SPARSE_VALUE * (np.diff(graph.x.indptr) + len(shape.derived))
    return 1 + values, _PER_ENCODED_EDGE if shape.inputs.fields or shape.module else _PER_EDGE


def work_of(graph: Graph, shape: Architecture) -> float:
    """Of one pass of the network."""
    of_nodes, per_edge = _work_by_part(graph, shape)
    return float(of_nodes.sum() + per_edge * graph.num_edges)
