"""Calibrated probabilities, by a temperature and an offset for each class.

That is bias-corrected temperature scaling (Alexandari et al., 2020), and Platt's for two classes.
"""

import math
from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.optimize import minimize
from scipy.special import log_softmax

from regraft.schemas import CalibrationBin, Reliability

_LEAST_LOG_P = -30.0  # a wrapped module's have no bound
_PRIOR_PRECISION = 4.0  # of the offsets, and of the temperature's logarithm
_BINS = 10


class Scaling(BaseModel, frozen=True):
    sharpness: float = 1.0
    offsets: tuple[float, ...] = (0.0,)

    def apply(self, log_p: np.ndarray) -> np.ndarray:
        scores = self.sharpness * log_p.clip(min=_LEAST_LOG_P) + self.offsets
        return log_softmax(scores, axis=1).astype(np.float32)

    def then(self, other: Self) -> Self:
        offsets = other.sharpness * np.array(self.offsets) + other.offsets
        return type(self)(sharpness=self.sharpness * other.sharpness, offsets=tuple(offsets))

    @classmethod
    def fit(cls, log_p: np.ndarray, targets: np.ndarray) -> Self:
        """A row of ``targets`` adds up to its weight in labels. With none, nothing changes."""
        scores, weights = log_p.clip(min=_LEAST_LOG_P), targets.sum(axis=1, keepdims=True)

        def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
            sharpened = math.exp(values[0]) * scores
            log_q = log_softmax(sharpened + values[1:], axis=1)
            slopes = np.exp(log_q) * weights - targets
            gradient = np.append((slopes * sharpened).sum(), slopes.sum(axis=0))
            loss = _PRIOR_PRECISION * values @ values / 2 - (targets * log_q).sum()
            return loss, gradient + _PRIOR_PRECISION * values

        start = np.zeros(1 + scores.shape[1])
        found = minimize(loss_and_gradient, start, jac=True, bounds=[(-20, 20)] * len(start)).x
        return cls(sharpness=math.exp(found[0]), offsets=tuple(found[1:]))


def reliability(log_p: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> Reliability:
    """Of the second of two classes, or else of the likeliest class, in bins of equal width."""
    said = np.ones_like(classes) if log_p.shape[1] == 2 else log_p.argmax(axis=1)
    p = np.exp(log_p[np.arange(len(said)), said])
    at = np.minimum((_BINS * p).astype(int), _BINS - 1)
    labels, mass, claimed, hits = (
        np.bincount(at, each, _BINS)
        for each in (None, weights, weights * p, weights * (said == classes))
    )
    return Reliability(
        error=float(np.abs(claimed - hits).sum() / mass.sum()),
        bins=[
            CalibrationBin(
                probability=claimed[b] / mass[b], measured=hits[b] / mass[b], labels=int(labels[b])
            )
            for b in np.flatnonzero(labels)
        ],
    )
