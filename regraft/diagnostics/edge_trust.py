"""Whether a graph's edges still join like nodes, judged by scores that have not used them."""

import numpy as np

from regraft.diagnostics.calibration import Summary

# Below this, agreement along the source's edges is too weak to be evidence of anything.
LEAST_SOURCE_KAPPA = 0.3
FEWEST_EDGES = 30
# Features that have lost some of their meaning lower the covariance too, by up to this factor.
_BLAMED_ON_FEATURES = 0.6


def edges_can_tell(summary: Summary, edges: np.ndarray) -> bool:
    return (summary.edge_kappa or 0) >= LEAST_SOURCE_KAPPA and edges.shape[1] >= FEWEST_EDGES


def edge_trust(summary: Summary, lone_scores: np.ndarray, edges: np.ndarray) -> float:
    """1 unless linked nodes are surely far less alike than in the source, and 0 if not at all."""
    likeness, error = edge_likeness(summary, lone_scores, edges)
    return float(np.clip(likeness + 2 * error, 0, 1))


def edge_likeness(
    summary: Summary, lone_scores: np.ndarray, edges: np.ndarray
) -> tuple[float, float]:
    """How alike linked nodes are, where 1 is the least that is usual, and the standard error.

    Scores are measured from the source's mean, so that a graph of one class counts as alike.
    """
    usual = summary.lone_scores
    if not edges_can_tell(summary, edges) or usual.along_edges <= 0:
        return 1.0, 0.0
    covariance, error = covariance_along(edges, lone_scores - usual.mean)
    shrinkage = np.clip(lone_scores.var(axis=0).sum() / usual.variance, 1e-6, 1)
    least_usual = _BLAMED_ON_FEATURES * shrinkage * usual.along_edges
    return float(covariance / least_usual), float(error / least_usual)


def covariance_along(edges: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """With its standard error. Each linked node counts once, however many edges it has."""
    weights = (1 / np.bincount(edges.ravel())[edges]).sum(axis=0)
    weights /= weights.sum()
    products = np.einsum("ec,ec->e", *scores[edges])
    mean = float(products @ weights)
    return mean, float(np.linalg.norm((products - mean) * weights))
