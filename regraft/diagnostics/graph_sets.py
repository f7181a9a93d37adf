"""What stands in for a node's features and edges when whole graphs are classified.

Each graph becomes one row: its hidden vector under the fitted model. Its nodes' features are
repaired only on the evidence of those rows.
"""

from typing import NamedTuple

import numpy as np
import torch

from regraft.diagnostics.class_mix.feature_means import CONSTANT, FeatureMeans
from regraft.graphs.features import column_moments
from regraft.graphs.graph import Graph
from regraft.models.classifier import Classifier
from regraft.models.scaling import LARGEST_SCALED, Repair

# The source's own graphs have a strangeness of about 1.
_STRANGE = 1.25
_MOST_LEFT = 0.5
_GAINS = (1e-3, 4.0)
_CHANCE = 3  # standard errors


class Vouched(NamedTuple):
    """The rows and their strangeness are those after the repair, if there is one."""

    repair: Repair | None
    rows: Graph
    strangeness: float


def as_rows(fitted: Classifier, scaled: Graph) -> Graph:
    """Lifted off zero, so that a unit which is seldom active is not taken for a count."""
    with torch.no_grad():
        hidden, _ = fitted.network.eval().hidden_and_logits(fitted.tensors(scaled))
    return Graph(x=1 + hidden.cpu().numpy(), edge_index=np.zeros((2, 0), dtype=np.int64))


def strangeness(known: FeatureMeans, shares: np.ndarray, rows: Graph) -> float:
    """The mean squared distance to the nearest class, in the classes' own variances."""
    x, means = np.asarray(rows.x, dtype=np.float64), known.means[:, shares > 0]
    distances = np.square(x).sum(axis=1)[:, None] - 2 * x @ means + np.square(means).sum(axis=0)
    return float(
        distances.min(axis=1).mean() / max((known.class_variances @ shares).sum(), CONSTANT)
    )


def vouched_repair(
    known: FeatureMeans, shares: np.ndarray, fitted: Classifier, scaled: Graph, rows: Graph
) -> Vouched:
    """One that makes graphs which are strange to the model familiar again.

    Other graphs bring other nodes, and so other feature means, with nothing to mend. But those
    graphs are then either not strange, or stay so.
    """
    before = strangeness(known, shares, rows)
    if before < _STRANGE or (repair := _to_source_moments(fitted, scaled)) is None:
        return Vouched(None, rows, before)
    repaired_rows = as_rows(fitted, repair.scaled(scaled))
    after = strangeness(known, shares, repaired_rows)
    if after < min(_STRANGE, 1 + _MOST_LEFT * (before - 1)):
        return Vouched(repair, repaired_rows, after)
    return Vouched(None, rows, before)


def no_repair(features: int) -> Repair:
    bounds = np.outer([-LARGEST_SCALED, LARGEST_SCALED], np.ones(features))
    return Repair(np.zeros(features), np.ones(features), bounds)


def _to_source_moments(fitted: Classifier, scaled: Graph) -> Repair | None:
    """Of measured columns. Codes and counts, such as an atom's, mean what they always meant."""
    if not isinstance(x := scaled.x, np.ndarray):
        return None
    source, scaling = fitted.landmarks.source, fitted.scaling
    usual = np.maximum(source.squares - source.means**2, 0)
    means, variances = column_moments(x)
    raw = x[:: 1 + len(x) // 20_000] * scaling.scale + scaling.centre
    is_whole = np.isclose(raw, raw.round(), rtol=0, atol=1e-4).all(axis=0)
    measured = ~is_whole | (np.maximum(usual, variances) < CONSTANT)
    # Nodes of one graph may be all alike, so only graphs count as evidence.
    chance = _CHANCE / np.sqrt(scaled.num_items)
    gain = np.sqrt(usual / np.maximum(variances, CONSTANT)).clip(*_GAINS)
    gain = np.where((np.abs(np.log(gain)) > chance) & (variances > CONSTANT), gain, 1)
    moved = measured & (
        (np.abs(means - source.means) > chance * np.sqrt(usual) + 1e-6) | (gain != 1)
    )
    if not moved.any():
        return None
    centre, scale = np.where(moved, [means - source.means / gain, 1 / gain], [[0], [1]])
    return Repair(centre, scale, no_repair(len(gain)).bounds)
