"""Undoing what has happened to a graph's features that no change of class mix would explain."""

import math

import numpy as np

from regraft.diagnostics.class_mix.feature_means import CONSTANT, FeatureMeans
from regraft.graphs.graph import Features, column_moments
from regraft.models.scaling import FeatureScaling

_LARGEST_GAIN = 4.0


def feature_repair(known: FeatureMeans, mix: np.ndarray, x: Features) -> FeatureScaling:
    """Give measurements the means and spreads that ``mix`` implies, and counts their usual total.

    Counts are too sparse to be mended one by one.
    """
    means, variances = column_moments(x)
    expected = known.means @ mix
    # Centring a column that is mostly zero would fill a sparse matrix.
    measured = known.full | (isinstance(x, np.ndarray) and not known.mostly_counts)
    gain = np.where(measured, _spread_gain(known, mix, variances, x.shape[0]), 1.0)
    counted = known.counts & ~measured
    if (total := means[counted].sum()) > 0:
        gain[counted] = np.clip(expected[counted].sum() / total, 1 / _LARGEST_GAIN, _LARGEST_GAIN)
    return FeatureScaling(np.where(measured, means - expected / gain, 0), 1 / gain)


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
