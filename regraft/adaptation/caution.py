"""A gain that depends on the class mix, counted so that a possible loss outweighs a likely win."""

import math

import numpy as np

from regraft.diagnostics.beliefs import Beliefs

_LOSS_AVERSION = 10.0
# The true mix is none of those considered, and each changed answer is a bet on it.
_COST_OF_A_CHANGE = 0.1
# Each is a gamble too. This many deviations of their sum are taken off.
_LUCK = 1.5


def cautious_gain(beliefs: Beliefs, gains: np.ndarray, changed: float) -> float:
    """``gains`` has one entry per mix. ``changed`` is the share of answers that differ."""
    risked = beliefs.chances @ (gains + _LOSS_AVERSION * np.minimum(gains, 0))
    luck = _LUCK * math.sqrt(changed / len(beliefs.rows))
    return float(risked - _COST_OF_A_CHANGE * changed - luck)


def changed_share(old: np.ndarray, new: np.ndarray) -> float:
    return float((old.argmax(axis=1) != new.argmax(axis=1)).mean())
