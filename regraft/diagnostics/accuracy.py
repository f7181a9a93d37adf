"""Accuracy without labels.

Only the fitted model's confidence is calibrated, since adaptation sharpens predictions whether
or not it improves them. A later version is judged by where it disagrees with the fitted model.
"""

import math

import numpy as np
from scipy.special import softmax

from regraft.diagnostics.calibration import Calibration
from regraft.graphs.edges import adjacency_matrix
from regraft.graphs.graph import Graph
from regraft.schemas import Estimate

_Z_90 = 1.645


def confidence(log_p: np.ndarray, temperature: float) -> float:
    return float(softmax(log_p.astype(np.float64) / temperature, axis=1).max(axis=1).mean())


def estimate_accuracy(
    calibration: Calibration, graph: Graph, fitted_log_p: np.ndarray, log_p: np.ndarray
) -> Estimate:
    """The accuracy of the version that answered ``log_p``, with a nominal 90% interval."""
    drift = confidence(fitted_log_p, calibration.temperature) - calibration.confidence
    value = calibration.accuracy + min(drift, 0)
    value += estimate_change(calibration, graph, fitted_log_p, log_p)
    value = min(max(value, 0), 1)
    changed = float((fitted_log_p.argmax(axis=1) != log_p.argmax(axis=1)).mean())
    sampling = sum(_variance(value, n) for n in (graph.num_nodes, calibration.held_out_nodes))
    width = _Z_90 * math.sqrt(sampling + drift**2 + (changed / 3) ** 2)
    return Estimate(value=value, low=max(value - width, 0), high=min(value + width, 1))


def estimate_change(
    calibration: Calibration, graph: Graph, old_log_p: np.ndarray, new_log_p: np.ndarray
) -> float:
    """The change in accuracy from the old answers to the new ones.

    The old answers judge the new, each node's belief being pooled with its neighbours' as far as
    the source's labels agree along edges. How sharp the new answers are plays no part.
    """
    belief = softmax(old_log_p / calibration.temperature, axis=1)
    links = adjacency_matrix(graph, directed=False)
    links.data[:] = max(calibration.edge_kappa or 0, 0)
    belief = belief + links @ belief
    belief /= belief.sum(axis=1, keepdims=True)
    rows = np.arange(len(belief))
    gains = belief[rows, new_log_p.argmax(axis=1)] - belief[rows, old_log_p.argmax(axis=1)]
    return float(gains.mean())


def _variance(accuracy: float, nodes: int) -> float:
    """Of a mean of ``nodes`` hits and misses, with two of each added so that it is never 0."""
    shrunk = (accuracy * nodes + 2) / (nodes + 4)
    return shrunk * (1 - shrunk) / (nodes + 4)
