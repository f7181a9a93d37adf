"""How a version's answers are distributed, as far as that can be said without labels."""

from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.special import expit, logit

from regraft.graphs.sampling import sampled_rows
from regraft.uncertainty.calibration import Scaling
from regraft.uncertainty.conformal import conformity

_MOST_VALUES = 2**16
# The levels of the quantiles that are kept, as log-odds, so that both tails are well described.
_LEVELS = np.linspace(-8, 8, 65)


class Outlook(BaseModel, frozen=True):
    """On the latest domain that the version has seen, or else on the source."""

    scaling: Scaling
    conformity: tuple[float, ...]  # quantiles of the true class's
    log_odds: tuple[float, ...]  # of the second of two classes, as served: quantiles from the top

    @classmethod
    def of(cls, log_p: np.ndarray, guesses: np.ndarray) -> Self:
        """``guesses`` are ``[N, C]`` probabilities of the true classes, or else 0."""
        rows = np.flatnonzero(guesses.any(axis=1))
        rows = rows[sampled_rows(len(rows), max(_MOST_VALUES // log_p.shape[1], 1))]
        scaling, levels = Scaling.fit(log_p[rows], guesses[rows].astype(float)), expit(_LEVELS)
        values, weights = conformity(scaling.apply(log_p[rows])).ravel(), guesses[rows].ravel()
        quantiles = np.quantile(values, levels, weights=weights, method="inverted_cdf")
        odds = np.quantile(log_odds(log_p), 1 - levels) if log_p.shape[1] == 2 else np.zeros(0)
        return cls(
            scaling=scaling,
            conformity=tuple(quantiles.astype(np.float64).round(4)),
            log_odds=tuple(odds.round(4)),
        )

    def cut_off(self, coverage: float) -> float:
        return float(np.interp(logit(1 - coverage), _LEVELS, self.conformity))

    def log_odds_of_top(self, shares: np.ndarray | float) -> np.ndarray:
        """What these shares of the items exceed."""
        return np.interp(logit(shares), _LEVELS, self.log_odds)


def log_odds(log_p: np.ndarray) -> np.ndarray:
    return log_p[:, 1].astype(np.float64) - log_p[:, 0]
