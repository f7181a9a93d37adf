"""The witnesses to a graph's class mix, and how far each is to be doubted.

The form of each error has its reason beside it. The factors were set on the safety benchmark.
"""

import math

import numpy as np

from regraft.diagnostics.calibration import Summary
from regraft.diagnostics.class_mix.feature_means import MeansEstimate
from regraft.diagnostics.class_mix.guesses import Witness, distance

_MOST_DOUBT = 2.0


def source_mix(summary: Summary, nodes: int) -> Witness:
    """Most graphs keep it, and some leave it far behind."""
    return Witness(summary.shares, 0.03 + 0.44 * _sampling(summary, nodes), weight=0.9)


def by_features(summary: Summary, means: MeansEstimate) -> Witness:
    """The regression's own error takes the columns to drift independently, which is too kind."""
    doubt = min(means.doubt, _MOST_DOUBT)
    return Witness(means.shares, math.hypot(0.06, 2.7 * doubt, _drift(summary, means)))


def by_scores(
    summary: Summary, mix: np.ndarray, means: MeansEstimate, spread: float, recentred: bool
) -> Witness:
    """Reweighting reads a change of confidence as one of mix, and echoes recentred features."""
    echo = 6 * min(means.doubt, _MOST_DOUBT) * recentred
    return Witness(mix, math.hypot(0.25, 0.3 * math.log(spread), echo, _drift(summary, means)))


def by_clusters(summary: Summary, mix: np.ndarray, means: MeansEstimate, nodes: int) -> Witness:
    """Clusters are seen only where they stand apart and have nodes enough.

    Blurred ones merge, and then look like a single class, which might be any.
    """
    merged = 0.6 * max(2 * mix.max() - 1, 0) * distance(mix, summary.shares)
    blurred = 0.15 * min(means.misfit, _MOST_DOUBT)
    usual = (0.11, 0.1 * summary.weakness, 1.5 * _sampling(summary, nodes))
    return Witness(mix, math.hypot(*usual, merged, blurred))


def _drift(summary: Summary, means: MeansEstimate) -> float:
    """Where classes hardly differ, any drift of the features can pass for a change of mix."""
    return 0.06 * min(means.misfit, _MOST_DOUBT) * summary.weakness**2


def _sampling(summary: Summary, nodes: int) -> float:
    return math.sqrt(len(summary.class_shares) / nodes)
