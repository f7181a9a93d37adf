"""Undoing what has happened to a graph's features that no change of class mix would explain."""

import math
from collections.abc import Callable

import numpy as np

from regraft.diagnostics.class_mix.feature_means import CONSTANT, FeatureMeans
from regraft.graphs.features import Features, column_moments
from regraft.models.scaling import Repair

_LARGEST_GAIN = 4.0
_COUNT_GAINS = (1 / _LARGEST_GAIN, _LARGEST_GAIN)


def feature_repair(
    known: FeatureMeans, x: Features, bounds: np.ndarray
) -> Callable[[np.ndarray], Repair]:
    """For a class mix, what gives measurements the means and spreads that it implies.

    Counts are too sparse to be mended one by one, and only get their usual total. ``x`` has been
    cut off at ``bounds``.
    """
    (means, variances), nodes = column_moments(x), x.shape[0]
    # Centring a column that is mostly zero would fill a sparse matrix.
    measured = known.full | (isinstance(x, np.ndarray) and not known.mostly_counts)
    counted = known.counts & ~measured

    def to(mix: np.ndarray) -> Repair:
        expected = known.means @ mix
        gain = np.where(measured, _spread_gain(known, mix, variances, nodes), 1.0)
        if (total := means[counted].sum()) > 0:
            gain[counted] = np.clip(expected[counted].sum() / total, *_COUNT_GAINS)
        return Repair(np.where(measured, means - expected / gain, 0), 1 / gain, bounds)

    return to


def _spread_gain(
    known: FeatureMeans, mix: np.ndarray, variances: np.ndarray, nodes: int
) -> np.ndarray:
    """1 for a column whose variance some mix of the classes, or chance, could account for."""
    between = np.square(known.means - (known.means @ mix)[:, None])
    usual, chance = (known.class_variances + between) @ mix, 1.2 + 6 / math.sqrt(nodes)
    within, means = known.class_variances[:, mix > 0], known.means[:, mix > 0]
    widest = within.max(axis=1) + np.ptp(means, axis=1) ** 2 / 4
    odd = (variances > widest * chance) | (variances < within.min(axis=1) / chance)
    gain = np.sqrt(usual / np.maximum(variances, CONSTANT)).clip(1e-3, _LARGEST_GAIN)
    return np.where(odd & (variances > CONSTANT), gain, 1.0)
