"""The class shares that a graph may plausibly have.

When predictions lean towards a class, either it has grown or the model has been misled, and the
two call for opposite corrections. No estimator tells them apart everywhere, so each is heard only
where its assumption holds, and two mixes are kept. The source's is one of them, unless the scores
and the features both point far away from it.
"""

import numpy as np

from regraft.diagnostics.calibration import Calibration
from regraft.diagnostics.class_mix import clusters
from regraft.diagnostics.class_mix.feature_means import MeansEstimate
from regraft.graphs.graph import Graph

# Doubts are errors of a mix, in total variation.
_SMALL_DOUBT = 0.11
LARGEST_USUAL_DOUBT = 0.2
_USELESS_DOUBT = 0.35
_UNCONFIRMED = 1.3  # how much more an estimate is doubted when the other does not confirm it
# Reweighting reads any loss of confidence as a change of mix, and divides its errors by the skill.
_MOST_LOST_CONFIDENCE = 0.12
_LEAST_SKILL = 0.4
_MOST_MISFIT = 0.15
# The clusters cannot be trusted on a graph of one class.
_INDISTINCT = 0.7
_NEARLY_ONE_CLASS = 0.75
_MOST_NODES = 4000
_REWEIGHTING_STEPS = 100


def plausible_mixes(
    calibration: Calibration, scaled: Graph, fitted_log_p: np.ndarray, means: MeansEstimate
) -> np.ndarray:
    """``[2, C]``"""
    summary = calibration.summary
    source = np.array(summary.class_shares)
    rows = np.random.default_rng(0).permutation(scaled.num_nodes)[:_MOST_NODES]
    log_p = calibration.calibrated(fitted_log_p, scaled)[rows]
    predicted, by_scores = np.exp(log_p).mean(axis=0), reweighted(log_p, source)
    departure, skilled = distance(by_scores, source), summary.skill >= _LEAST_SKILL

    # Measurements can all be pushed one way, which only the clusters see through.
    if not means.counts:
        by_clusters, distinctness = clusters.estimate(
            calibration.clusters, source, fitted_log_p[rows]
        )
        if means.misfit > _MOST_MISFIT:
            return np.array([source, by_clusters if distinctness > _INDISTINCT else predicted])
        unchanged = distance(by_clusters, source) < min(_SMALL_DOUBT, departure / 2)
        if unchanged and skilled and means.shares.max() < _NEARLY_ONE_CLASS:
            return np.array([source, by_clusters])

    doubt = min(means.doubt, LARGEST_USUAL_DOUBT)
    by_features = _shrunk(means.shares, source, doubt)
    lost_confidence = summary.confidence - np.exp(log_p.max(axis=1)).mean()
    if lost_confidence > _MOST_LOST_CONFIDENCE or not skilled:
        unchanged = doubt < _SMALL_DOUBT and distance(means.shares, source) < 2 * doubt
        return np.array([source, by_features if unchanged else predicted])

    agreed = distance(means.shares, by_scores) < min(distance(means.shares, source), departure)
    if agreed and departure > 2 * doubt and means.doubt < _USELESS_DOUBT:
        return np.array([by_features, _shrunk(by_scores, source, doubt)])
    return np.array([source, _shrunk(by_scores, source, _UNCONFIRMED * doubt)])


def distance(mix: np.ndarray, other: np.ndarray) -> float:
    """Total variation: the share of nodes that would have to change class."""
    return float(np.abs(mix - other).sum() / 2)


def reweighted(log_p: np.ndarray, source: np.ndarray) -> np.ndarray:
    """The likeliest shares if nothing else has changed (Saerens et al., 2002)."""
    likelihoods = np.exp(log_p) / np.where(source > 0, source, np.inf) + 1e-300
    shares = source
    for _ in range(_REWEIGHTING_STEPS):
        shares = shares * (likelihoods.T @ (1 / (likelihoods @ shares))) / len(log_p)
    return shares


def _shrunk(mix: np.ndarray, source: np.ndarray, doubt: float) -> np.ndarray:
    """A departure within the doubt is dropped, and one far beyond it is kept whole."""
    departure = distance(mix, source)
    return source + (mix - source) * (1 - (doubt / departure) ** 2) if departure > doubt else source
