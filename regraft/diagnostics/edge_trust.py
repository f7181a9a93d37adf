"""Whether a graph's edges still join like nodes, judged by scores that have not used them."""

import numpy as np

from regraft.diagnostics.beliefs import sampled_rows
from regraft.diagnostics.calibration import Summary
from regraft.graphs.edges import spread_edges
from regraft.graphs.features import column_moments
from regraft.graphs.graph import Graph

# Below this, agreement along the source's edges is too weak to be evidence of anything.
LEAST_SOURCE_KAPPA = 0.3
FEWEST_EDGES = 30
_MOST_EDGES = 20_000
# Features that have lost some of their meaning lower the covariance too, by up to this factor.
_BLAMED_ON_FEATURES = 0.6


def edges_can_tell(summary: Summary, edges: np.ndarray) -> bool:
    return (summary.edge_kappa or 0) >= LEAST_SOURCE_KAPPA and edges.shape[1] >= FEWEST_EDGES


def edge_trust(summary: Summary, lone_scores: np.ndarray, graph: Graph) -> float:
    """1 unless linked nodes are surely far less alike than in the source, and 0 if not at all."""
    likeness, error = edge_likeness(summary, lone_scores, graph)
    return float(np.clip(likeness + 2 * error, 0, 1))


def edge_likeness(summary: Summary, lone_scores: np.ndarray, graph: Graph) -> tuple[float, float]:
    """How alike linked nodes are, where 1 is the least that is usual, and the standard error.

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
    """Then the edges are sound, and it is the model that can no longer read the features."""
    return least_feature_likeness(graph) > _BLAMED_ON_FEATURES * summary.feature_likeness > 0


def least_feature_likeness(scaled: Graph) -> float:
    """`feature_likeness`, less what chance could have added."""
    likeness, error = feature_likeness(scaled)
    return likeness - 2 * error


def feature_likeness(scaled: Graph) -> tuple[float, float]:
    """The correlation of linked nodes' features over all columns, and its standard error."""
    means, variances = column_moments(scaled.x)
    if not scaled.num_edges or not variances.any():
        return 0.0, 0.0
    one, other = (
        scaled.x[ends] for ends in scaled.edge_index[:, sampled_rows(scaled.num_edges, _MOST_EDGES)]
    )
    products = (one * other).sum(axis=1) - (one + other) @ means + means @ means
    products /= variances.sum()
    return float(products.mean()), float(products.std() / np.sqrt(len(products)))


def covariance_along(edges: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """With its standard error. Each linked node counts once, however many edges it has."""
    degrees, edges = np.bincount(edges.ravel()), spread_edges(edges)
    weights = (1 / degrees[edges]).sum(axis=0)
    weights /= weights.sum()
    products = np.einsum("ec,ec->e", *scores[edges])
    mean = float(products @ weights)
    return mean, float(np.linalg.norm((products - mean) * weights))
