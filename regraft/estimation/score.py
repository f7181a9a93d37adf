"""The score of any answers to a graph, without its labels.

It is their expected score under the posterior, as in confidence-based performance estimation, plus
what agreement along edges adds. The answers' own confidence plays no part.
"""

import math
from dataclasses import dataclass

import numpy as np

from regraft.estimation import SURE
from regraft.estimation.homophily import EdgeEvidence, feature_homophily, log_degrees
from regraft.estimation.posterior import Posterior
from regraft.estimation.summary import Summary
from regraft.graphs.graph import Graph
from regraft.schemas import Estimate, Metric
from regraft.tasks import task_of

_Z_90 = 1.645
# Counts cannot be repaired one by one, so their drift misleads the model and leaves it confident.
_LOST_TO_DRIFT = 0.07
# Standard deviations of the estimate.
_LEAST_ERROR = 0.03
_PER_EXTRA_EDGE, _PER_COPIED_FEATURE = 0.12, 0.6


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

    def accuracy(self, log_p: np.ndarray) -> Estimate:
        """With a nominal 90% interval."""
        summary, chances = self.summary, self.posterior.mixes.chances
        by_mix = self._by_mix("accuracy", log_p)
        value = max(float(chances @ by_mix) - _LOST_TO_DRIFT * min(self.unrepaired_drift, 1), 0)
        # Graphs far from every class still get confident answers. That far, those are only guesses.
        guessed = 1 - 1 / max(self.outlyingness, 1)
        value -= (lost := guessed * max(value - float(summary.shares @ summary.shares), 0))
        width = _Z_90 * math.hypot(
            _LEAST_ERROR,
            *(_binomial_error(value, items) for items in (len(log_p), summary.held_out_nodes)),
            math.sqrt(chances @ np.square(by_mix - chances @ by_mix)),
            lost / _Z_90,
            *self._errors_from_edges(),
        )
        return Estimate(value=value, low=max(value - width, 0), high=min(value + width, 1))

    def _by_mix(self, metric: Metric, log_p: np.ndarray) -> np.ndarray:
        expected = self.posterior.expected(metric, log_p)
        if edges := self.edges:
            expected = expected + edges.worth * edges.rise(edges.classes, log_p.argmax(axis=1))[0]
        return np.minimum(expected, 1)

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


def _binomial_error(accuracy: float, items: int) -> float:
    """Agresti and Coull's, with two hits and two misses added so that it is never 0."""
    shrunk = (accuracy * items + 2) / (items + 4)
    return math.sqrt(shrunk * (1 - shrunk) / (items + 4))
