"""Class shares from the clusters that the model's scores form.

The source's clusters are moved, stretched and reweighted to fit. A shift that merely pushes all
scores one way shows as the move, and leaves the shares alone.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import helmert
from scipy.special import softmax

_STEPS = 60
_DEGREES_OF_FREEDOM = 6  # Student's t, since real scores have heavy tails
_RIDGE = 1e-3


@dataclass(frozen=True, eq=False)
class Clusters:
    whitening: np.ndarray  # [C, C - 1], after which a class's scores have unit covariance
    centres: np.ndarray  # [C, C - 1]

    @classmethod
    def learn(cls, log_p: np.ndarray, y: np.ndarray) -> Self:
        classes = log_p.shape[1]
        contrasts = helmert(classes).T
        scores, centres = log_p @ contrasts, np.zeros((classes, classes - 1))
        np.add.at(centres, y, scores)
        centres /= np.maximum(np.bincount(y, minlength=classes), 1)[:, None]
        residuals = scores - centres[y]
        covariance = residuals.T @ residuals / len(y) + _RIDGE * np.eye(classes - 1)
        whiten = np.linalg.cholesky(np.linalg.inv(covariance))
        return cls(contrasts @ whiten, centres @ whiten)


def estimate(clusters: Clusters, source: np.ndarray, log_p: np.ndarray) -> tuple[np.ndarray, float]:
    """The shares, and how distinct the clusters are, where the source's score about 1.

    Expectation-maximisation over the shares, one offset, one stretch and one variance. Given a
    single class, it cuts that one cluster into indistinct parts.
    """
    scores, centres = log_p @ clusters.whitening, clusters.centres
    count, width = scores.shape
    lengths = np.square(scores).sum(axis=1, keepdims=True)
    shares, moved, variance, nu = source, centres, 1.0, _DEGREES_OF_FREEDOM
    for _ in range(_STEPS):
        distances = np.maximum(lengths - 2 * scores @ moved.T + np.square(moved).sum(axis=1), 0)
        fit = -(nu + width) / 2 * np.log1p(distances / variance / nu)
        membership = softmax(fit + np.log(shares + 1e-300), axis=1)
        shares = membership.mean(axis=0)
        weights = membership * (nu + width) / (nu + distances / variance)
        variance = max((weights * distances).sum() / count / width, _RIDGE)
        totals, sums = weights.sum(axis=0), weights.T @ scores
        spread = centres - totals @ centres / totals.sum()
        stretch = (spread * sums).sum() / max(totals @ np.square(spread).sum(axis=1), _RIDGE)
        moved = sums.sum(axis=0) / totals.sum() + stretch * spread
    return shares, float(stretch / max(1, np.sqrt(variance)))
