"""What other answers would gain over those now served, where a loss outweighs a like win."""

import math

import numpy as np

from regraft.diagnostics.reading import Reading

# The model's own class shares may be right where every witness is fooled. What would then be lost
# counts in full, but only up to this, or nothing could ever mend a model that is badly misled.
_MOST_LOSS_IF_NOT_MISLED = 0.08
# Each changed answer is a gamble. This many deviations of their sum are taken off.
_LUCK = 1.5
# On a small graph the beliefs themselves rest on a few communities, so up to this many more are.
_DOUBT_IF_TINY = 2.3
_MOST_COMPANIONS = 4
TYPICAL_NODES = 2000


def typicality(nodes: int) -> float:
    """From 0 to 1: how far a graph of this size can speak for its domain."""
    return min(nodes / TYPICAL_NODES, 1)


class Stakes:
    """Gains are by the model's metric. Answers are ``[N, C]`` scores."""

    def __init__(self, reading: Reading, served: np.ndarray) -> None:
        self._beliefs, self._if_not_misled = reading.beliefs, reading.beliefs_if_not_misled
        self._metric, self._served = reading.calibration.summary.metric, served
        self._edges = reading.items.edge_index
        self._alike = max(reading.calibration.summary.edge_kappa or 0, 0) * reading.edge_trust
        self._now = self._beliefs.expected(self._metric, served)
        self._now_if_not_misled = self._if_not_misled.expected(self._metric, served)

    def gain(self, scores: np.ndarray) -> float:
        return float(self._beliefs.chances @ self._gains(scores))

    def cautious_gain(self, scores: np.ndarray, by_edges: float = 0.0) -> float:
        """``by_edges`` is a gain that holds under every mix."""
        deviation = self._deviation(scores)
        doubt = _DOUBT_IF_TINY * (1 - typicality(len(scores))) * deviation
        return self.wary_gain(scores, by_edges, doubt) - _LUCK * deviation - doubt

    def wary_gain(self, scores: np.ndarray, by_edges: float = 0.0, doubt: float = 0.0) -> float:
        """A loss under any mix counts twice. Nothing is taken off for luck."""
        gains = self._gains(scores) + by_edges
        risked = self._beliefs.chances @ (gains + np.minimum(gains, 0))
        [if_not_misled] = (
            self._if_not_misled.expected(self._metric, scores) - self._now_if_not_misled + by_edges
        )
        # No limit holds for a loss that the source's mix, which comes first, would bring too.
        limit = min(-_MOST_LOSS_IF_NOT_MISLED - doubt, gains[0])
        return float(risked + np.clip(if_not_misled, limit, 0))

    def changed(self, scores: np.ndarray) -> float:
        return float(self._changes(scores).mean())

    def _changes(self, scores: np.ndarray) -> np.ndarray:
        return self._served.argmax(axis=1) != scores.argmax(axis=1)

    def _deviation(self, scores: np.ndarray) -> float:
        """Of the gain. Linked nodes tend to share a class, and so to win or lose together."""
        changes = self._changes(scores)
        both = changes[self._edges[0]] & changes[self._edges[1]]
        pairs = min(both.sum(), _MOST_COMPANIONS * changes.sum() / 2)
        return math.sqrt(changes.sum() + 2 * self._alike * pairs) / len(changes)

    def _gains(self, scores: np.ndarray) -> np.ndarray:
        return self._beliefs.expected(self._metric, scores) - self._now
