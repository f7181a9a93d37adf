"""What a graph's labels may be, and so what any answers to it are worth."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from regraft.diagnostics.scores import RANKING_METRICS, ranked_classes
from regraft.models.transport import class_bias
from regraft.schemas import Metric

MOST_NODES = 20_000
_TINY = 1e-12


def sampled_rows(count: int, most: int) -> np.ndarray:
    """All rows, or a fixed sample of them."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


@dataclass(frozen=True, eq=False)
class Beliefs:
    """Under mix m, row i has class c with a chance in proportion to odds[i, c] · tilts[m, c]."""

    rows: np.ndarray  # [n] of the graph's nodes
    odds: np.ndarray  # [n, C]
    tilts: np.ndarray  # [M, C]
    mixes: np.ndarray  # [M, C]
    chances: np.ndarray  # [M], of each mix

    @classmethod
    def of(cls, scores: np.ndarray, mixes: np.ndarray, chances: np.ndarray) -> Self:
        """``scores`` are calibrated, but for the class mix."""
        rows = sampled_rows(len(scores), MOST_NODES)
        biases = np.array([class_bias(scores[rows], mix) for mix in mixes])
        odds = softmax(scores[rows], axis=1) + _TINY
        return cls(rows, odds, softmax(biases, axis=1), mixes, chances)

    @property
    def mix(self) -> np.ndarray:
        return self.chances @ self.mixes

    def expected(self, metric: Metric, scores: np.ndarray) -> np.ndarray:
        """``[M]``: what a whole graph's ``[N, C]`` scores would get, under each mix."""
        if metric in RANKING_METRICS:
            return self._ranking(metric, scores[self.rows])
        hits, true, predicted = self._counts(scores)
        if metric == "accuracy":
            return hits.sum(axis=1) / len(self.rows)
        ratios = hits / true if metric == "balanced_accuracy" else 2 * hits / (true + predicted)
        return np.average(ratios, axis=1, weights=_presence(true))

    def f1(self, scores: np.ndarray) -> np.ndarray:
        """``[C]``, over all the mixes."""
        hits, true, predicted = self._counts(scores)
        return self.chances @ (2 * hits / (true + predicted))

    def _counts(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each mix and class: nodes answered rightly, nodes of it, and nodes said to be."""
        said = scores[self.rows].argmax(axis=1)[:, None] == np.arange(scores.shape[1])
        scales = 1 / (self.tilts @ self.odds.T)
        hits, true = (self.tilts * (scales @ odds) for odds in (self.odds * said, self.odds))
        return hits, true + _TINY, said.sum(axis=0)

    def _ranking(self, metric: Metric, scores: np.ndarray) -> np.ndarray:
        scales, values, weights = 1 / (self.tilts @ self.odds.T), [], []
        for label, ranks in ranked_classes(scores).items():
            order = np.argsort(-ranks)
            members = (self.tilts[:, [label]] * self.odds[:, label] * scales)[:, order]
            true, above = members.sum(axis=1) + _TINY, members.cumsum(axis=1) - members
            if metric == "roc_auc":
                pairs = true * (len(order) - true) - (members * (1 - members)).sum(axis=1)
                values.append(((1 - members) * above).sum(axis=1) / np.maximum(pairs, _TINY))
            else:
                values.append((members * (above + 1) / np.arange(1, len(order) + 1)).sum(1) / true)
            weights.append(_presence(true))
        return np.average(values, axis=0, weights=weights)


def _presence(expected_nodes: np.ndarray) -> np.ndarray:
    """A mean over classes takes in only those that occur."""
    return -np.expm1(-expected_nodes)
