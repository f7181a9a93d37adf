"""The class shares that a graph may have, and how likely each is.

When predictions lean towards a class, either it has grown or the model has been misled, and the
two call for opposite corrections. No estimator tells them apart everywhere. So each is a witness
with an expected error, and a mix is likely as far as all the witnesses could have seen it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.special import softmax

# How far to go from the source's mix towards a witness's, which may also have understated it.
_STRIDES = (1 / 3, 2 / 3, 1, 4 / 3)
_LEAST_SHARE = 1e-3
_REWEIGHTING_STEPS = 100

# ``[M, C]`` mixes, the source's first, and their ``[M]`` chances.
Mixes: TypeAlias = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Witness:
    mix: np.ndarray
    error: float  # in total variation
    weight: float = 2.2  # its errors fall off as a power, since any witness can be fooled outright

    def log_likelihood(self, mix: np.ndarray) -> float:
        return -self.weight * float(np.log1p((distance(mix, self.mix) / self.error) ** 2))


def plausible_mixes(source: Witness, others: Sequence[Witness]) -> Mixes:
    moves = [stride * (other.mix - source.mix) for other in others for stride in _STRIDES]
    mixes = np.array([floored(source.mix + move, source.mix) for move in (0, *moves)])
    support = [sum(witness.log_likelihood(mix) for witness in (source, *others)) for mix in mixes]
    return mixes, softmax(support)


def floored(mix: np.ndarray, source: np.ndarray) -> np.ndarray:
    """No class of the source is ever ruled out, and no other is ever expected."""
    mix = np.maximum(mix, np.minimum(source, _LEAST_SHARE)) * (source > 0)
    return mix / mix.sum()


def distance(mix: np.ndarray, other: np.ndarray) -> float:
    """Total variation: the share of nodes that would have to change class."""
    return float(np.abs(mix - other).sum() / 2)


def reweighted(scores: np.ndarray, source: np.ndarray) -> np.ndarray:
    """The likeliest shares if nothing else has changed (Saerens et al., 2002)."""
    likelihoods = softmax(scores, axis=1) / np.where(source > 0, source, np.inf) + 1e-300
    shares = source
    for _ in range(_REWEIGHTING_STEPS):
        shares = shares * (likelihoods.T @ (1 / (likelihoods @ shares))) / len(scores)
    return shares


def shrunk(mix: np.ndarray, source: np.ndarray, doubt: float) -> np.ndarray:
    """A departure within the doubt is dropped, and one far beyond it is kept whole."""
    departure = distance(mix, source)
    return source + (mix - source) * (1 - (doubt / departure) ** 2) if departure > doubt else source
