"""Accuracy without labels, with an interval. The factors were set on the safety benchmark."""

import math

import numpy as np

from regraft.diagnostics.departures import log_degrees
from regraft.diagnostics.reading import Reading
from regraft.schemas import Estimate

_Z_90 = 1.645
# Counts cannot be repaired one by one, so their drift misleads the model and leaves it confident.
_LOST_TO_DRIFT = 0.07


def estimate_accuracy(reading: Reading, log_p: np.ndarray) -> Estimate:
    """The accuracy of the version that answered ``log_p``, with a nominal 90% interval."""
    summary, chances = reading.calibration.summary, reading.beliefs.chances
    by_mix, drift = reading.worth("accuracy", log_p), min(reading.means.misfit, 1)
    unrepaired = drift * reading.calibration.feature_means.mostly_counts
    value = float(np.clip(chances @ by_mix - _LOST_TO_DRIFT * unrepaired, 0, 1))
    # Graphs far from every class still get confident answers. That far, those are only guesses.
    guessed = 1 - 1 / max(reading.strangeness, 1)
    value -= (lost := guessed * max(value - float(summary.shares @ summary.shares), 0))
    unbelieved = (log_p.argmax(axis=1) != reading.believed_labels(reading.scores)).mean()
    # Sources of error, as standard deviations.
    errors = (
        0.015,
        *(math.sqrt(_variance(value, n)) for n in (len(log_p), summary.held_out_nodes)),
        math.sqrt(chances @ np.square(by_mix - chances @ by_mix)),
        0.04 * drift,
        0.06 * (1 - reading.means.alive),
        0.12 * math.log(reading.spread) * (1 - summary.skill),
        0.08 * unbelieved,
        0.6 * lost,
        *_errors_from_edges(reading),
    )
    width = _Z_90 * math.hypot(*errors)
    return Estimate(value=value, low=max(value - width, 0), high=min(value + width, 1))


def _errors_from_edges(reading: Reading) -> tuple[float, float]:
    """The calibration takes each neighbour for fresh evidence, as good as one in the source.

    That may not hold of extra edges, nor of edges that merely join nodes with like features.
    """
    if reading.graph.batch is not None:
        return 0.0, 0.0
    summary = reading.calibration.summary
    extra = log_degrees(reading.graph).mean() - summary.log_degrees.mean
    copied = reading.least_feature_likeness - summary.feature_likeness
    return 0.12 * max(extra, 0), 0.6 * max(copied, 0)


def _variance(accuracy: float, nodes: int) -> float:
    """Of a mean of ``nodes`` hits and misses, with two of each added so that it is never 0."""
    shrunk = (accuracy * nodes + 2) / (nodes + 4)
    return shrunk * (1 - shrunk) / (nodes + 4)
