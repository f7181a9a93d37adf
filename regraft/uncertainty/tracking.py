"""How wrong an estimate without labels is, learnt from the domains that have some.

Its errors along the stream are a Gaussian process with two parts: one that lasts and slowly fades,
and one that is each domain's own. Labels measure a domain's error with noise. How large the two
parts are differs between streams, so the answer is averaged over several sizes by their likelihood.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from regraft.estimation.score import Rough

_LASTING, _OWN = 0.05, 0.025  # standard deviations, about those of the real streams
_KEPT = 0.97  # of the lasting part, from one labelled domain to the next
# Multiples of those, with their odds. The last is for classes that have changed their meaning.
_SIZES = {0.5: 1.0, 1.0: 1.0, 2.0: 1.0, 8.0: 0.005}
_UNSHARED = 0.5  # of an estimate's stated error, which no other domain can tell anything about


class Checked(NamedTuple):
    """One labelled domain's figure."""

    place: float  # in the stream
    forecast: Rough  # without labels
    measured: Rough


def corrected(forecast: Rough, place: float, checked: Sequence[Checked]) -> Rough:
    """A domain among ``checked`` that has this very ``place`` is the same domain."""
    places = np.array([*(one.place for one in checked), place])
    stated = np.array([*(one.forecast.error for one in checked), forecast.error])
    errors = np.array([one.measured.value - one.forecast.value for one in checked])
    noise = np.diag([one.measured.error**2 + 1e-10 for one in checked])
    apart = np.abs(places[:, None] - places)
    means, variances, log_odds = [], [], []
    for (lasting, odds), (own, other_odds) in product(_SIZES.items(), repeat=2):
        alone = (own * _OWN) ** 2 + _UNSHARED**2 * np.outer(stated, stated)
        covariance = (lasting * _LASTING) ** 2 * _KEPT**apart + alone * (apart == 0)
        seen, across = covariance[:-1, :-1] + noise, covariance[:-1, -1]
        fitted, gains = np.linalg.solve(seen, np.column_stack([errors, across])).T
        means.append(across @ fitted)
        variances.append(covariance[-1, -1] - across @ gains)
        fit = errors @ fitted + np.linalg.slogdet(seen)[1]
        log_odds.append(math.log(odds * other_odds) - fit / 2)
    chances = softmax(log_odds)
    mean = chances @ means
    variance = chances @ (np.array(variances) + np.square(means - mean))
    return Rough(float(np.clip(forecast.value + mean, 0, 1)), math.sqrt(max(variance, 0)))
