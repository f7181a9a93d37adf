"""Class shares from a mixture of Student's t distributions, fitted to the model's scores by EM.

The source's clusters are moved, stretched and reweighted to fit. A shift that merely pushes all
scores one way shows as the move, and leaves the shares alone.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import helmert
from scipy.special import logsumexp

_STEPS = 50
_DEGREES_OF_FREEDOM = 10  # Student's t, since real scores have heavy tails
_RIDGE = 1e-3
# Free to shrink, the clusters would huddle together and cut one class into parts.
_LEAST_STRETCH = 0.9  # worth 1.1 points on real periods
# A single cluster fits any class equally well, so the hint decides unless its fit is worse by this.
_CLEARLY_WORSE = 0.005  # the hint is worth 0.2 there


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


def estimate(
    clusters: Clusters, log_p: np.ndarray, source: np.ndarray, hint: np.ndarray, signal: float
) -> np.ndarray:
    """The better of two fits, one begun at the source's shares and one near ``hint``.

    ``signal`` is the share of the features that is left, which the clusters may shrink to.
    """
    scores, least = log_p @ clusters.whitening, _LEAST_STRETCH * signal
    usual, usual_fit = _fit(scores, clusters.centres, source, least)
    hinted, hinted_fit = _fit(scores, clusters.centres, 0.9 * hint + 0.1 * source, least)
    return usual if usual_fit > hinted_fit + _CLEARLY_WORSE else hinted


def _fit(
    scores: np.ndarray, centres: np.ndarray, shares: np.ndarray, least_stretch: float
) -> tuple[np.ndarray, float]:
    """Expectation-maximisation over the shares, one offset, one stretch and one variance.

    Returns the shares and the mean log-likelihood.
    """
    count, width = scores.shape
    lengths = np.square(scores).sum(axis=1, keepdims=True)
    moved, variance, nu = centres + scores.mean(axis=0) - shares @ centres, 1.0, _DEGREES_OF_FREEDOM
    for _ in range(_STEPS):
        distances = np.maximum(lengths - 2 * scores @ moved.T + np.square(moved).sum(axis=1), 0)
        fit = np.log(shares + 1e-300) - (nu + width) / 2 * np.log1p(distances / variance / nu)
        fit -= width / 2 * np.log(variance)
        membership = np.exp(fit - fit.max(axis=1, keepdims=True))
        membership /= membership.sum(axis=1, keepdims=True)
        shares = membership.mean(axis=0)
        weights = membership * (nu + width) / (nu + distances / variance)
        variance = max((weights * distances).sum() / count / width, _RIDGE)
        totals, sums = weights.sum(axis=0), weights.T @ scores
        spread = centres - totals @ centres / totals.sum()
        stretch = (spread * sums).sum() / max(totals @ np.square(spread).sum(axis=1), _RIDGE)
        moved = sums.sum(axis=0) / totals.sum() + max(stretch, least_stretch) * spread
    return shares, float(logsumexp(fit, axis=1).mean())
