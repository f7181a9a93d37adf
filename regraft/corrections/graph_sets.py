"""Correcting the features of whole graphs.

Each graph becomes one row: its hidden vector under the fitted model. Its nodes' features are
repaired only on the evidence of those rows.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regraft.corrections.adapted import AdaptedClassifier
from regraft.corrections.features import LARGEST_GAIN, Repair
from regraft.estimation.moments import CONSTANT, FeatureMeans
from regraft.estimation.summary import Summary
from regraft.graphs.features import column_moments
from regraft.graphs.graph import Graph
from regraft.models.classifier import Classifier

# The source's own graphs have an outlyingness of about 1.
_OUTLYING = 1.25
_MOST_LEFT = 0.5
_CHANCE = 3  # standard errors


class Repaired(NamedTuple):
    """The rows and their outlyingness are those after the repair."""

    repair: Repair
    rows: Graph
    outlyingness: float


def as_rows(fitted: Classifier, scaled: Graph) -> Graph:
    """Lifted off zero, so that a unit which is seldom active is not taken for a count."""
    return Graph(x=1 + fitted.hidden(scaled), edge_index=np.zeros((2, 0), dtype=np.int64))


def outlyingness(known: FeatureMeans, shares: np.ndarray, rows: Graph) -> float:
    """The mean squared distance to the nearest class, in the classes' own variances."""
    x, means = np.asarray(rows.x, dtype=np.float64), known.means[:, shares > 0]
    distances = np.square(x).sum(axis=1)[:, None] - 2 * x @ means + np.square(means).sum(axis=0)
    return float(
        distances.min(axis=1).mean() / max((known.class_variances @ shares).sum(), CONSTANT)
    )


def fit_repair(
    known: FeatureMeans, summary: Summary, fitted: AdaptedClassifier, scaled: Graph, rows: Graph
) -> Repaired:
    """One that brings outlying graphs back among the classes, or else one that changes nothing.

    Other graphs bring other nodes, and so other feature means, with nothing to mend. But those
    graphs are then either not outlying, or stay so.
    """
    before = outlyingness(known, summary.shares, rows)
    if before < _OUTLYING or (repair := _to_source_moments(fitted, scaled)) is None:
        return Repaired(Repair.of_nothing(scaled.num_features), rows, before)
    repaired_rows = as_rows(fitted, repair.scaled(scaled))
    after = outlyingness(known, summary.shares, repaired_rows)
    if after < min(_OUTLYING, 1 + _MOST_LEFT * (before - 1)):
        return Repaired(repair, repaired_rows, after)
    return Repaired(Repair.of_nothing(scaled.num_features), rows, before)


def _to_source_moments(fitted: AdaptedClassifier, scaled: Graph) -> Repair | None:
    """Of measured columns. Codes and counts, such as an atom's, mean what they always meant."""
    if not isinstance(x := scaled.x, np.ndarray):
        return None
    source, scaling = fitted.landmarks.source, fitted.scaling
    usual = source.moments[1]
    means, variances = column_moments(x)
    raw = x[:: 1 + len(x) // 20_000] * scaling.scale + scaling.centre
    is_whole = np.isclose(raw, raw.round(), rtol=0, atol=1e-4).all(axis=0)
    measured = ~is_whole | (np.maximum(usual, variances) < CONSTANT)
    if module := fitted.architecture.module:
        measured[module.as_called.code_columns] = False
    # Nodes of one graph may be all alike, so only graphs count as evidence.
    chance = _CHANCE / np.sqrt(scaled.num_items)
    gain = np.sqrt(usual / np.maximum(variances, CONSTANT)).clip(1e-3, LARGEST_GAIN)
    gain = np.where((np.abs(np.log(gain)) > chance) & (variances > CONSTANT), gain, 1)
    moved = measured & (
        (np.abs(means - source.means) > chance * np.sqrt(usual) + 1e-6) | (gain != 1)
    )
    if not moved.any():
        return None
    centre, scale = np.where(moved, [means - source.means / gain, 1 / gain], [[0], [1]])
    return replace(Repair.of_nothing(len(gain)), centre=centre, scale=scale)
