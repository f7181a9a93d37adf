"""A graph's class shares, from several label-shift estimators at once.

When predictions lean towards a class, either it has grown or the model has been misled, and the two
call for opposite corrections. No estimator tells them apart everywhere. So each estimate π̂ comes
with an expected error s, and the shares π have the posterior

    p(π) ∝ (1 + (d(π, source) / s₀)²)^-a₀ · ∏ (1 + (d(π, π̂) / s)²)^-a

where d is total variation. The tails are Student's, since any estimator can be fooled outright.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from regraft.errors import InvalidInputError, quoted
from regraft.estimation.moments import MomentEstimate
from regraft.estimation.summary import Summary

# Most graphs keep the source's shares and some leave them far behind, so the prior's tail is heavy.
_PRIOR_ERROR, _PRIOR_TAIL = 0.04, 0.9  # with the estimators' tail, a safety case loses 70
_TAIL = 2.2
# The grid is placed to suit the estimates. If the source's shares still win, they get these odds.
_ODDS_OF_NO_SHIFT = 3.0
# What is left of each estimator's error where its assumptions seem to hold.
_ERROR_OF_MOMENTS, _ERROR_OF_CLUSTERS, _ERROR_OF_LIKELIHOOD = 0.06, 0.1, 0.25
# The regression's own error takes the columns to drift independently, which they do not.
_CORRELATED_DRIFT = 2.7  # at 1, harmful safety cases go from 2 to 5
_DRIFT_UNDER_A_WEAK_MODEL = 0.06  # without it, a safety case loses 20 points
_MERGED_CLUSTERS = 0.6  # worth 0.6 points on real periods
_ECHO = 6.0  # worth 0.2 there
# The grid lies on the way from the source's shares to each estimate, and a little beyond it.
_GRID = (1 / 3, 2 / 3, 1, 4 / 3)  # worth 0.2 there
_LEAST_SHARE = 1e-3
_STEPS = 100
_ROUNDING = 0.011


class MixEstimate(NamedTuple):
    mix: np.ndarray
    error: float  # in total variation


class Mixes(NamedTuple):
    values: np.ndarray  # [M, C]
    chances: np.ndarray  # [M]

    @classmethod
    def certain(cls, mix: np.ndarray) -> "Mixes":
        return cls(mix[None], np.ones(1))

    @property
    def mean(self) -> np.ndarray:
        return self.chances @ self.values


def combine(source: np.ndarray, estimates: Sequence[MixEstimate]) -> Mixes:
    """The posterior, on a grid that starts with the source's shares."""
    moves = [stride * (estimate.mix - source) for estimate in estimates for stride in _GRID]
    grid = np.array([floored(source + move, source) for move in (0, *moves)])
    terms = [(source, _PRIOR_ERROR, _PRIOR_TAIL), *((*one, _TAIL) for one in estimates)]
    log_p = [
        -tail * np.log1p((total_variation(grid, mix) / error) ** 2) for mix, error, tail in terms
    ]
    chances = softmax(np.sum(log_p, axis=0))
    chances[0] *= _ODDS_OF_NO_SHIFT if chances.argmax() == 0 else 1
    return Mixes(grid, chances / chances.sum())


def by_moments(summary: Summary, moments: MomentEstimate) -> MixEstimate:
    own = _CORRELATED_DRIFT * min(moments.error, 1)
    return MixEstimate(moments.shares, math.hypot(_ERROR_OF_MOMENTS, own, _drift(summary, moments)))


def by_likelihood(
    summary: Summary, moments: MomentEstimate, scores: np.ndarray, is_recentred: bool
) -> MixEstimate:
    """``scores`` are calibrated. Those of features recentred to a mix largely echo that mix."""
    echo = _ECHO * min(moments.error, 1) * is_recentred
    error = math.hypot(_ERROR_OF_LIKELIHOOD, echo, _drift(summary, moments))
    return MixEstimate(likeliest_mix(scores, summary.shares), error)


def by_clusters(summary: Summary, mix: np.ndarray) -> MixEstimate:
    """Blurred clusters merge, and then look like a single class, which might be any."""
    merged = _MERGED_CLUSTERS * max(2 * mix.max() - 1, 0) * total_variation(mix, summary.shares)
    return MixEstimate(mix, math.hypot(_ERROR_OF_CLUSTERS, merged))


def _drift(summary: Summary, moments: MomentEstimate) -> float:
    """Where classes hardly differ, any drift of the features can pass for a change of mix."""
    return _DRIFT_UNDER_A_WEAK_MODEL * moments.misfit * summary.weakness**2


def likeliest_mix(scores: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Maximum likelihood under label shift, by EM (Saerens et al., 2002).

    Each step takes π ← mean over nodes of p · π / source, normalised in each node.
    """
    likelihoods = softmax(scores, axis=1) / np.where(source > 0, source, np.inf) + 1e-300
    shares = source
    for _ in range(_STEPS):
        shares = shares * (likelihoods.T @ (1 / (likelihoods @ shares))) / len(scores)
    return shares


def counted_mix(scores: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Classify and count: the shares of the answers themselves."""
    return floored(np.bincount(scores.argmax(axis=1), minlength=len(source)) / len(scores), source)


def given_mix(class_mix: str, source: np.ndarray) -> np.ndarray | None:
    """What the setting ``class_mix`` says of the shares."""
    if class_mix in ("unknown", "source"):
        return source if class_mix == "source" else None
    try:
        shares = np.array([float(share) for share in class_mix.split(",")])
    except ValueError:
        shares = np.array([])
    if len(shares) != len(source) or not (
        (shares >= 0).all() and abs(shares.sum() - 1) <= _ROUNDING
    ):
        raise InvalidInputError(
            f"class_mix: expected unknown, source, or {len(source)} shares that add up to 1 "
            f"and are separated by commas, not {quoted(class_mix)}"
        )
    return floored(shares, source)


def floored(mix: np.ndarray, source: np.ndarray) -> np.ndarray:
    """No class of the source is ever ruled out, and no other is ever expected."""
    mix = np.maximum(mix, np.minimum(source, _LEAST_SHARE)) * (source > 0)
    return mix / mix.sum()


def total_variation(mix: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The share of nodes that would have to change class. ``mix`` may be stacked."""
    return np.abs(mix - other).sum(axis=-1) / 2


def shrunk(mix: np.ndarray, source: np.ndarray, error: float) -> np.ndarray:
    """James and Stein's positive-part shrinkage of a change, towards none."""
    change = total_variation(mix, source)
    return source + (mix - source) * (1 - (error / change) ** 2) if change > error else source
