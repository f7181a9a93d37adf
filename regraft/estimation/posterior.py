"""The posterior over a graph's labels, and so the expected score of any answers to it.

Calibrated scores are reweighted to each plausible class mix by entropic optimal transport.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from regraft.estimation.label_shift import Mixes
from regraft.graphs.sampling import sampled_rows
from regraft.models.transport import class_bias
from regraft.schemas import Metric
from regraft.tasks.expected import FLAG_FIGURES, Figure
from regraft.tasks.metrics import RANKING_METRICS, ranked_classes

MOST_NODES = 20_000
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Posterior:
    """Under mix m, row i has class c with a chance in proportion to odds[i, c] · tilts[m, c]."""

    rows: np.ndarray  # [n] of the graph's nodes
    odds: np.ndarray  # [n, C]
    tilts: np.ndarray  # [M, C]
    mixes: Mixes

    @classmethod
    def of(cls, scores: np.ndarray, mixes: Mixes) -> Self:
        """``scores`` are calibrated, but for the class mix."""
        rows = sampled_rows(len(scores), MOST_NODES)
        odds = softmax(scores[rows], axis=1) + _TINY
        return cls(rows, odds, _tilts(odds, mixes), mixes)

    def given(self, mix: np.ndarray) -> Self:
        """If the class shares were known to be ``mix``."""
        mixes = Mixes.certain(mix)
        return replace(self, tilts=_tilts(self.odds, mixes), mixes=mixes)

    def classes(self, scores: np.ndarray) -> np.ndarray:
        """``[N]`` likeliest classes, from a whole graph's calibrated scores."""
        return (scores + self.mixes.chances @ np.log(self.tilts + 1e-300)).argmax(axis=1)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """``[N, C]``, under the mean mix."""
        return softmax(scores + class_bias(np.log(self.odds), self.mixes.mean), axis=1)

    def gains(self, metric: Metric, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        return self.expected(metric, new) - self.expected(metric, old)

    def expected(self, metric: Figure, scores: np.ndarray) -> np.ndarray:
        """``[M]``: what a whole graph's ``[N, C]`` scores would get, under each mix."""
        if metric in RANKING_METRICS:
            return self._ranking(metric, scores[self.rows])
        hits, true, predicted = self._counts(scores)
        if metric == "accuracy":
            return hits.sum(axis=1) / len(self.rows)
        if metric in FLAG_FIGURES:
            return hits[:, 1] / (true[:, 1] if metric == "recall" else max(predicted[1], 1))
        ratios = hits / true if metric == "balanced_accuracy" else 2 * hits / (true + predicted)
        return np.average(ratios, axis=1, weights=_presence(true))

    def f1(self, scores: np.ndarray) -> np.ndarray:
        """``[C]``, over all the mixes."""
        hits, true, predicted = self._counts(scores)
        return self.mixes.chances @ (2 * hits / (true + predicted))

    def _counts(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each mix and class: nodes answered rightly, nodes of it, and nodes said to be."""
        said = scores[self.rows].argmax(axis=1)[:, None] == np.arange(scores.shape[1])
        scales = 1 / (self.tilts @ self.odds.T)
        hits, true = (self.tilts * (scales @ odds) for odds in (self.odds * said, self.odds))
        return hits, true + _TINY, said.sum(axis=0)

    def _ranking(self, metric: Figure, scores: np.ndarray) -> np.ndarray:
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


def _tilts(odds: np.ndarray, mixes: Mixes) -> np.ndarray:
    return softmax([class_bias(np.log(odds), mix) for mix in mixes.values], axis=1)


def _presence(expected_nodes: np.ndarray) -> np.ndarray:
    """A mean over classes takes in only those that occur."""
    return -np.expm1(-expected_nodes)
