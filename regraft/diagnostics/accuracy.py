"""Accuracy without labels, with an interval."""

import math

import numpy as np

from regraft.diagnostics.beliefs import Reading, expected_accuracy
from regraft.schemas import Estimate

_Z_90 = 1.645


def estimate_accuracy(reading: Reading, log_p: np.ndarray) -> Estimate:
    """The accuracy of the version that answered ``log_p``, with a nominal 90% interval."""
    summary, fitted = reading.calibration.summary, reading.fitted_log_p
    by_mix = expected_accuracy(reading.beliefs(fitted), fitted.argmax(axis=1))
    by_mix += reading.changes(fitted, log_p)
    value = float(np.clip(by_mix.mean(), 0, 1))
    confidence = np.exp(reading.calibration.calibrated(fitted, reading.graph).max(axis=1)).mean()
    # Sources of error, as standard deviations. The factors were set on the safety benchmark.
    errors = (
        *(math.sqrt(_variance(value, n)) for n in (len(log_p), summary.held_out_nodes)),
        0.35 * (confidence - summary.confidence),  # calibration fades away from the source
        0.6 * by_mix.std(),
        0.3 * reading.doubt,
        0.1 * (1 - summary.skill),  # a weak model's accuracy rests on a mix that it cannot see
        0.2 * (fitted.argmax(axis=1) != log_p.argmax(axis=1)).mean(),
    )
    width = _Z_90 * math.hypot(*errors)
    return Estimate(value=value, low=max(value - width, 0), high=min(value + width, 1))


def _variance(accuracy: float, nodes: int) -> float:
    """Of a mean of ``nodes`` hits and misses, with two of each added so that it is never 0."""
    shrunk = (accuracy * nodes + 2) / (nodes + 4)
    return shrunk * (1 - shrunk) / (nodes + 4)
