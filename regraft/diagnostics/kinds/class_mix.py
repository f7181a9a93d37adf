"""How far a graph's class shares are from the source's."""

import numpy as np
from scipy.special import chdtri

from regraft.diagnostics.kinds.grades import graded

_CHANCE = 0.01
_FLAGGED = 0.05


def class_mix_score(
    mix: np.ndarray, source: np.ndarray, items: float, source_items: float, doubt: float = 0.0
) -> float:
    """By the Hellinger distance, to which a rare class's growth matters.

    It is first reduced by what chance could make it, and by a further ``doubt`` about ``mix``.
    """
    freedom = max(np.count_nonzero(source) - 1, 1)
    chance = chdtri(freedom, _CHANCE) / 8 * (1 / items + 1 / source_items)
    squared = 1 - np.sqrt(mix * source).sum() - chance - doubt**2
    return float(graded(np.sqrt(max(squared, 0)), _FLAGGED))
