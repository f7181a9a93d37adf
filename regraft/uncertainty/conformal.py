"""Prediction sets: the likeliest class, and each other whose log-probability reaches a cut-off.

The cut-off is a weighted quantile of the true classes' log-probabilities on earlier domains
(Barber et al., 2023). Its level follows adaptive conformal inference (Gibbs and Candès, 2021):

    level ← level + γ · (1 - coverage - the share that the latest domain's sets missed)
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

FADING = 0.8
_STEP = 0.2


class Conformity(NamedTuple):
    """Of one domain's labelled items."""

    values: np.ndarray  # [n] of the true classes
    weights: np.ndarray  # [n], in labels


def conformity(log_p: np.ndarray) -> np.ndarray:
    """``[N, C]``. The likeliest class counts as certain, so that no set is empty."""
    return np.where(log_p == log_p.max(axis=1, keepdims=True), 0, log_p)


def cut_off(domains: Sequence[Conformity], coverage: float) -> float | None:
    """``domains`` go from old to new. None if their labels are too few for this coverage."""
    target = level = 1 - coverage
    for at, (values, weights) in enumerate(domains):
        if (cut := _quantile(domains[:at], level, target)) is not None:
            level += _STEP * (target - np.average(values < cut, weights=weights))
            level = float(np.clip(level, 0, 1))
    return _quantile(domains, level, target)


def _quantile(domains: Sequence[Conformity], level: float, target: float) -> float | None:
    """The new item counts too, as if it were the least of all."""
    if not domains:
        return None
    values = np.concatenate([one.values for one in domains])
    ages = range(len(domains) - 1, -1, -1)
    weights = np.concatenate([d.weights * FADING**a for d, a in zip(domains, ages, strict=True)])
    order, total = np.argsort(values), weights.sum() + 1
    if target * total < 1:
        return None
    # Interpolating keeps the level exact, where rounding down would cover too much on few labels.
    return float(np.interp(level * total, weights[order].cumsum(), values[order]))
