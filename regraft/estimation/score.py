"""The score of any answers to a graph, without its labels.

It is their expected score under the posterior, as in confidence-based performance estimation, plus
what agreement along edges adds. The answers' own confidence plays no part.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regraft.estimation import SURE
from regraft.estimation.homophily import EdgeEvidence, feature_homophily, log_degrees
from regraft.estimation.posterior import Posterior
from regraft.estimation.summary import Summary
from regraft.graphs.graph import Graph
from regraft.schemas import Estimate
from regraft.tasks import task_of
from regraft.tasks.expected import FLAG_FIGURES, Figure, linearised

_Z_90 = 1.645
# Counts cannot be repaired one by one, so their drift misleads the model and leaves it confident.
_LOST_TO_DRIFT = 0.07
# Standard deviations of the estimate.
_LEAST_ERROR = 0.03
_PER_EXTRA_EDGE, _PER_COPIED_FEATURE = 0.12, 0.6


class Rough(NamedTuple):
    value: float
    error: float  # a standard deviation

    @classmethod
    def of(cls, interval: Estimate) -> "Rough":
        value, low, high = interval.value, interval.low, interval.high
        return cls(value, max(high - value, value - low) / _Z_90)

    @property
    def interval(self) -> Estimate:
        """A nominal 90% one."""
        value, width = self.value, _Z_90 * self.error
        return Estimate(value=value, low=max(value - width, 0), high=min(value + width, 1))


@dataclass(frozen=True, eq=False)
class ScoreEstimator:
    """Answers are ``[N, C]`` log-probabilities."""

    summary: Summary
    repaired: Graph
    posterior: Posterior
    edges: EdgeEvidence | None  # where they are evidence
    unrepaired_drift: float = 0.0  # of counts, in deviations
    outlyingness: float = 1.0  # of whole graphs, where the source's is 1

    def change(self, old: np.ndarray, new: np.ndarray) -> float:
        """In the model's metric."""
        gains = self._by_mix(self.summary.metric, new) - self._by_mix(self.summary.metric, old)
        return float(self.posterior.mixes.chances @ gains)

    def estimate(self, figure: Figure, scores: np.ndarray) -> Rough:
        summary, chances = self.summary, self.posterior.mixes.chances
        by_mix = self._by_mix(figure, scores)
        value = float(chances @ by_mix)
        if figure == "roc_auc":  # no class mix raises it, and drift that sharpens scores seems to
            value = min(value, summary.score)
        value = max(value - _LOST_TO_DRIFT * min(self.unrepaired_drift, 1), 0)
        # Graphs far from every class still get confident answers. That far, those are only guesses.
        guessed = 1 - 1 / max(self.outlyingness, 1)
        value -= (lost := guessed * max(value - _by_chance(figure, summary.shares), 0))
        error = math.hypot(
            _LEAST_ERROR,
            *self._sampling_errors(figure, scores, value),
            math.sqrt(chances @ np.square(by_mix - chances @ by_mix)),
            lost / _Z_90,
            *self._errors_from_edges(),
        )
        return Rough(value, error)

    def _by_mix(self, figure: Figure, log_p: np.ndarray) -> np.ndarray:
        expected = self.posterior.expected(figure, log_p)
        if (edges := self.edges) and figure not in FLAG_FIGURES:
            expected = expected + edges.worth * edges.rise(edges.classes, log_p.argmax(axis=1))[0]
        return np.minimum(expected, 1)

    def _sampling_errors(self, figure: Figure, scores: np.ndarray, value: float) -> list[float]:
        """Of this graph's labels, and of those that the calibration rests on."""
        sizes, posterior = (len(scores), self.summary.held_out_nodes), self.posterior
        if figure == "accuracy":
            return [_binomial_error(value, items) for items in sizes]
        guesses = posterior.probabilities(np.log(posterior.odds))
        variance = linearised(figure, scores[posterior.rows], guesses).variances(guesses).sum()
        return [min(math.sqrt(variance * len(guesses) / items), 0.5) for items in sizes]

    def _errors_from_edges(self) -> tuple[float, ...]:
        """The calibration takes each neighbour for fresh evidence, as good as one in the source.

        That may not hold of extra edges, nor of edges that merely join nodes with like features.
        """
        if not task_of(self.repaired).items_are_nodes:
            return ()
        extra = log_degrees(self.repaired).mean() - self.summary.log_degrees.mean
        homophily, error = feature_homophily(self.repaired)
        copied = homophily - SURE * error - self.summary.feature_likeness
        return _PER_EXTRA_EDGE * max(extra, 0), _PER_COPIED_FEATURE * max(copied, 0)


def _by_chance(figure: Figure, shares: np.ndarray) -> float:
    """About what answers score that have nothing to do with the truth."""
    if figure == "accuracy":
        return float(shares @ shares)
    if len(shares) == 2 and figure in ("average_precision", *FLAG_FIGURES):
        return float(shares[1])
    return 0.5 if figure == "roc_auc" else 1 / len(shares)


def _binomial_error(accuracy: float, items: int) -> float:
    """Agresti and Coull's, with two hits and two misses added so that it is never 0."""
    shrunk = (accuracy * items + 2) / (items + 4)
    return math.sqrt(shrunk * (1 - shrunk) / (items + 4))
