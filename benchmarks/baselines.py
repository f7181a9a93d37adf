"""What a user would do instead of running regraft. Each answers the periods of a stream in turn.

Their settings are the best of a few that were tried on these same streams, by the mean over all.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from torch.nn.functional import cross_entropy

from regraft.graphs.edges import adjacency_matrix
from regraft.graphs.features import Features, column_moments, stacked
from regraft.graphs.graph import NO_LABEL, Graph, disjoint_union
from regraft.models.classifier import Classifier

_PERIODS, _FADING = 6, 0.6
_SOURCE_LABELS = {"fine-tuning": 100, "trees": 200, "words": 2000}
_STEPS, _RATE, _DECAY = 20, 5e-3, 5e-3
_TREES = {"max_iter": 60, "max_leaf_nodes": 15, "max_bins": 63, "l2_regularization": 1.0}
_MOST_SOURCE_ROWS = 2500


@dataclass(frozen=True)
class History:
    fitted: Classifier
    source: Graph  # scaled, as the periods are, and with all its labels
    periods: Sequence[Graph]  # with the labels that are revealed in time
    delay: int

    def known(self, at: int) -> list[int]:
        """The latest periods whose labels have come before that one is answered."""
        have = [i for i in range(at - self.delay) if (_labels(self.periods[i]) != NO_LABEL).any()]
        return have[-_PERIODS:]

    def weights(self, known: list[int], source: Graph, source_labels: int) -> np.ndarray:
        """Of the source's nodes, and then of those periods'."""
        given = _labels(source) != NO_LABEL
        fading = (_FADING ** (known[-1] - i) * (_labels(self.periods[i]) >= 0) for i in known)
        return np.concatenate([given * source_labels / given.sum(), *fading])


def restandardising(history: History) -> Iterator[np.ndarray]:
    """Each period gets the source's means and spreads before it is answered. Words stay."""
    usual_means, usual = column_moments(history.source.x)
    for graph in history.periods:
        if isinstance(graph.x, np.ndarray):
            means, variances = column_moments(graph.x)
            varies = np.minimum(variances, usual) > 1e-9
            gain = np.sqrt(np.divide(usual, variances, out=np.ones_like(usual), where=varies))
            graph = replace(graph, x=((graph.x - means) * gain + usual_means).astype(np.float32))
        yield history.fitted.uncorrected(graph)


def fine_tuning(history: History) -> Iterator[np.ndarray]:
    """The fitted network goes on training after each period, on the source and recent labels."""
    tuned = replace(history.fitted, network=copy.deepcopy(history.fitted.network))
    for at, graph in enumerate(history.periods):
        if known := history.known(at):
            union = disjoint_union([history.source, *(history.periods[i] for i in known)])
            weights = history.weights(known, history.source, _SOURCE_LABELS["fine-tuning"])
            shares = torch.tensor(weights / weights.sum(), dtype=torch.float32)
            tensors, y = tuned.tensors(union), torch.tensor(_labels(union).clip(min=0))
            optimiser = torch.optim.Adam(tuned.network.parameters(), _RATE, weight_decay=_DECAY)
            for _ in range(_STEPS):
                optimiser.zero_grad()
                losses = cross_entropy(tuned.network.train()(tensors), y, reduction="none")
                (losses @ shares).backward()
                optimiser.step()
        yield tuned.uncorrected(graph)


def trees(history: History) -> Iterator[np.ndarray]:
    """Retrained on a node's features and its neighbours' mean. Words get logistic regression.

    Until labels come, the fitted model answers.
    """
    source, rng = history.source, np.random.default_rng(0)
    has_words = not isinstance(source.x, np.ndarray)
    rows = [_with_neighbours(graph) for graph in (source, *history.periods)]
    if not has_words:  # the source counts as a few hundred labels, so more rows only cost time
        is_drawn = rng.random(source.num_nodes) * (_labels(source) >= 0).sum() < _MOST_SOURCE_ROWS
        source = replace(source, y=np.where(is_drawn, _labels(source), NO_LABEL))
    for at, graph in enumerate(history.periods):
        if not (known := history.known(at)):
            yield history.fitted.uncorrected(graph)
            continue
        weights = history.weights(known, source, _SOURCE_LABELS["words" if has_words else "trees"])
        x, used = stacked([rows[0], *(rows[1 + i] for i in known)]), np.flatnonzero(weights)
        y = np.concatenate([_labels(source), *(_labels(history.periods[i]) for i in known)])
        if has_words:
            model = LogisticRegression(max_iter=200).fit(x[used], y[used], weights[used])
        else:
            model = HistGradientBoostingClassifier(early_stopping=False, random_state=0, **_TREES)
            model.fit(x[used], y[used], weights[used])
        yield np.log(model.predict_proba(rows[1 + at]) + 1e-12)


def _with_neighbours(graph: Graph) -> Features:
    links = adjacency_matrix(graph, directed=False).astype(np.float32)
    means = sparse.diags_array(1 / np.maximum(links.sum(axis=1), 1)) @ links @ graph.x
    if isinstance(graph.x, np.ndarray):
        return np.hstack([graph.x, means])
    return sparse.hstack([graph.x, means], format="csr")


def _labels(graph: Graph) -> np.ndarray:
    assert graph.y is not None
    return graph.y


BASELINES: dict[str, Callable[[History], Iterator[np.ndarray]]] = {
    "restandardising": restandardising,
    "fine-tuning": fine_tuning,
    "trees": trees,
}
