"""Correcting for edges that have stopped joining like nodes, by blending in edge-free scores."""

import numpy as np

from regraft.estimation import SURE
from regraft.estimation.homophily import FEWEST_EDGES, covariance_along, feature_homophily
from regraft.estimation.summary import Summary
from regraft.graphs.graph import Graph

# Below this, agreement along the source's edges is too weak to be evidence of anything.
LEAST_SOURCE_KAPPA = 0.3
# Features that have lost some of their meaning lower the covariance too, by up to this factor.
_BLAMED_ON_FEATURES = 0.6


def edges_can_tell(summary: Summary, edges: np.ndarray) -> bool:
    return (summary.edge_kappa or 0) >= LEAST_SOURCE_KAPPA and edges.shape[1] >= FEWEST_EDGES


def fit_edge_trust(summary: Summary, lone_scores: np.ndarray, graph: Graph) -> float:
    """1 unless linked nodes are surely far less alike than in the source, and 0 if not at all."""
    homophily, error = relative_homophily(summary, lone_scores, graph)
    return float(np.clip(homophily + SURE * error, 0, 1))


def weighted_views(trust: float, graph: Graph) -> list[tuple[float, Graph]]:
    """The graph with its edges and without, each with the weight of its scores, if it has any."""
    return [view for view in ((trust, graph), (1 - trust, graph.without_edges())) if view[0]]


def relative_homophily(
    summary: Summary, lone_scores: np.ndarray, graph: Graph
) -> tuple[float, float]:
    """Of scores that have not used the edges, where 1 is the least that is usual; and its error.

    Scores are measured from the source's mean, so that a graph of one class counts as alike.
    """
    usual, edges = summary.lone_scores, graph.edge_index
    if not edges_can_tell(summary, edges) or usual.along_edges <= 0:
        return 1.0, 0.0
    covariance, error = covariance_along(edges, lone_scores - usual.mean)
    shrinkage = np.clip(lone_scores.var(axis=0).sum() / usual.variance, 1e-6, 1)
    least_usual = _BLAMED_ON_FEATURES * shrinkage * usual.along_edges
    if covariance < least_usual and _features_still_alike(summary, graph):
        return 1.0, 0.0
    return float(covariance / least_usual), float(error / least_usual)


def _features_still_alike(summary: Summary, graph: Graph) -> bool:
    """Then the edges are sound, and it is the model that can no longer read the features.

    Without this, rotating the class means of a generated graph costs up to 11 points.
    """
    homophily, error = feature_homophily(graph)
    return homophily - SURE * error > _BLAMED_ON_FEATURES * summary.feature_likeness > 0
