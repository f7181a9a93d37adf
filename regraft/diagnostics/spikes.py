"""Values far beyond any in the source, such as a sensor's spikes or 9999 written for "unknown".

A few of them would otherwise decide a column's mean and spread, and so its repair.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from regraft.graphs.features import Features, dense_columns
from regraft.models.scaling import LARGEST_SCALED

_WILD = 1.5  # times as far from the median as the source's extremes
_MOST_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Ranges:
    """Of the source's scaled features."""

    medians: np.ndarray  # [F]
    deviations: np.ndarray  # [F] the median distance from the median; 0 in a mostly empty column
    extremes: np.ndarray  # [2, F] the least and the greatest value

    @classmethod
    def learn(cls, x: Features) -> Self:
        medians, deviations = np.zeros((2, x.shape[1]))
        extremes = np.zeros((2, x.shape[1]))
        full = np.flatnonzero((x != 0).sum(axis=0) > x.shape[0] / 2)
        medians[full], deviations[full], extremes[:, full] = _describe(x, full)
        return cls(medians, deviations, extremes)

    def bounds(self, x: Features) -> np.ndarray:
        """``[2, F]`` limits to cut ``x`` off at. They bind only in columns that hold wild values.

        They follow the bulk of a column, so an offset or a change of units is not taken for spikes.
        """
        measured = np.flatnonzero(self.deviations > 0)
        medians, deviations, extremes = _describe(x, measured)
        stretch = np.maximum(deviations / self.deviations[measured], 1)
        known = self.extremes[:, measured]
        moved = medians + stretch * (known - self.medians[measured])
        ends = np.vstack([known, moved, np.zeros(len(measured))])
        usual = np.array([ends.min(axis=0), ends.max(axis=0)])
        wild = np.abs(extremes - medians) > _WILD * np.abs(usual - medians).max(axis=0)
        bounds = np.outer([-LARGEST_SCALED, LARGEST_SCALED], np.ones(x.shape[1]))
        bounds[:, measured] = np.where(wild, usual, bounds[:, measured])
        return bounds


def _describe(x: Features, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if not isinstance(x, np.ndarray):
        x, columns = dense_columns(x, columns), np.arange(len(columns))
    some = x[:: 1 + len(x) // _MOST_ROWS, columns]
    medians = np.median(some, axis=0)
    extremes = np.array([x.min(axis=0), x.max(axis=0)])[:, columns]
    return medians, np.median(np.abs(some - medians), axis=0), extremes
