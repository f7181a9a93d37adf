"""Accuracy without labels, with an interval."""

import math

import numpy as np

from regraft.diagnostics.reading import Reading
from regraft.schemas import Estimate

_Z_90 = 1.645


def estimate_accuracy(reading: Reading, log_p: np.ndarray) -> Estimate:
    """The accuracy of the version that answered ``log_p``, with a nominal 90% interval."""
    summary, chances = reading.calibration.summary, reading.beliefs.chances
    by_mix = reading.worth("accuracy", log_p)
    value = float(np.clip(chances @ by_mix, 0, 1))
    # Sources of error, as standard deviations. The factors were set on the safety benchmark.
    errors = (
        *(math.sqrt(_variance(value, n)) for n in (len(log_p), summary.held_out_nodes)),
        math.sqrt(chances @ np.square(by_mix - value)),
    )
    width = _Z_90 * math.hypot(*errors)
    return Estimate(value=value, low=max(value - width, 0), high=min(value + width, 1))


def _variance(accuracy: float, nodes: int) -> float:
    """Of a mean of ``nodes`` hits and misses, with two of each added so that it is never 0."""
    shrunk = (accuracy * nodes + 2) / (nodes + 4)
    return shrunk * (1 - shrunk) / (nodes + 4)
