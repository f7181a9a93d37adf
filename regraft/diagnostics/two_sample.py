"""Four two-sample tests of a graph against the source. Each sees what the others miss."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from regraft.corrections.assessment import Assessment
from regraft.corrections.edges import relative_homophily
from regraft.estimation.homophily import log_degrees
from regraft.estimation.moments import CONSTANT
from regraft.estimation.summary import Summary
from regraft.graphs.features import column_moments

# Without least effects, a million nodes would make every difference significant.
LEAST_W1_CHANGE = 0.05
_LEAST_FEATURE_CHANGE = 0.05  # in deviations
_LEAST_DEGREE_CHANGE = 0.2  # of the logarithm
_NODES_PER_EDGE = 2  # so degrees are only half as much evidence as their number suggests


@dataclass(frozen=True)
class Difference:
    p_value: float
    large: bool


def of_w1(summary: Summary, w1: float, nodes: int) -> Difference:
    baseline, spread = no_shift_score(summary, nodes)
    z = (stabilised(w1) - stabilised(baseline)) / max(spread, 1e-9)
    return Difference(_two_sided(z), abs(w1 - baseline) >= LEAST_W1_CHANGE)


def of_features(assessment: Assessment) -> Difference:
    """The columns' means and mean squares, against those that the likeliest class mix implies.

    Columns are counted as if they all moved together, which is safe however they are correlated.
    """
    known, x, mix = (
        assessment.calibration.feature_means,
        assessment.items.x,
        assessment.moments.shares,
    )
    usual_squares = known.class_variances + known.means**2
    squares, their_variances = column_moments(x, squared=True)
    # A small graph may miss the tails that give squares their variance.
    their_variances = np.maximum(their_variances, 2 * known.variances**2)
    change = max(
        _in_deviations(column_moments(x)[0] - known.means @ mix, known.variances),
        _in_deviations(squares - usual_squares @ mix, their_variances),
    )
    chance = math.sqrt(1 / x.shape[0] + 1 / known.nodes[0])
    return Difference(min(2 * _two_sided(change / chance), 1), change >= _LEAST_FEATURE_CHANGE)


def of_degrees(assessment: Assessment) -> Difference:
    usual, graph = assessment.calibration.summary.log_degrees, assessment.graph.classified
    degrees, count = log_degrees(graph), graph.num_items
    variance = degrees.var() / count + usual.variance * (1 / count + 1 / usual.nodes)
    change = abs(degrees.mean() - usual.mean)
    error = math.sqrt(_NODES_PER_EDGE * variance)
    return Difference(_two_sided(change / max(error, 1e-9)), bool(change >= _LEAST_DEGREE_CHANGE))


def of_homophily(assessment: Assessment) -> Difference:
    """Linked nodes are less alike than in the source, by more than their features explain."""
    homophily, error = relative_homophily(
        assessment.calibration.summary, assessment.lone_scores, assessment.estimator.repaired
    )
    return Difference(NormalDist().cdf((homophily - 1) / max(error, 1e-9)), homophily < 1)


def stabilised(w1: np.ndarray | float) -> np.ndarray:
    """Ŵ1 has a long upper tail on small graphs. On this scale it is close to normal."""
    return np.log(w1 + LEAST_W1_CHANGE)


def no_shift_score(summary: Summary, nodes: int) -> tuple[float, float]:
    """Ŵ1's median for this many unshifted nodes, and how far a sample may lie from it."""
    scores = summary.no_shift
    log_sizes = np.log([score.nodes for score in scores])
    median = np.interp(math.log(nodes), log_sizes, [score.median for score in scores])
    spread = np.interp(math.log(nodes), log_sizes, [score.spread for score in scores])
    spread *= math.sqrt(min(1, scores[-1].nodes / nodes))
    return float(median), math.hypot(spread, summary.baseline_error)


def _in_deviations(differences: np.ndarray, variances: np.ndarray) -> float:
    return math.sqrt(np.square(differences).sum() / max(variances.sum(), CONSTANT))


def _two_sided(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))
