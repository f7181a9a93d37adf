"""The metrics of classification, which need labels."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
from scipy.stats import rankdata

from regraft.graphs.graph import NO_LABEL
from regraft.schemas import Metric

RANKING_METRICS = ("roc_auc", "average_precision")
# The best answer for a metric is the class with the highest chance / share ** tilt.
TILTS: dict[Metric, float] = {
    "accuracy": 0.0,
    "balanced_accuracy": 1.0,
    "macro_f1": 0.5,
    "roc_auc": 0.5,
    "average_precision": 0.5,
}
_DRAWS = 50
_MOST_DRAWN = 20_000


def class_weights(labels: np.ndarray, classes: int, metric: Metric) -> np.ndarray:
    """``[C]`` weights in the loss, under which the likeliest class is the best for the metric."""
    counts = np.maximum(np.bincount(labels[labels != NO_LABEL], minlength=classes), 1)
    return (counts / counts.mean()) ** -TILTS[metric]


def can_score(metric: Metric, labels: np.ndarray) -> bool:
    """A ranking needs labels of two classes, and the other metrics one label."""
    return len(np.unique(labels[labels != NO_LABEL])) >= (2 if metric in RANKING_METRICS else 1)


def score(
    metric: Metric, log_p: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None
) -> float | None:
    """Over the labelled nodes, and ``None`` where they are too few."""
    if not can_score(metric, labels):
        return None
    known = labels != NO_LABEL
    log_p, labels, weights = log_p[known], labels[known], _among(weights, known)
    present, predicted = np.unique(labels), log_p.argmax(axis=1)
    if metric == "accuracy":
        return float(np.average(predicted == labels, weights=weights))
    from sklearn import metrics  # slow to import

    by_class = {"average": "macro", "sample_weight": weights}
    if metric == "balanced_accuracy":
        return float(metrics.recall_score(labels, predicted, labels=present, **by_class))
    if metric == "macro_f1":
        return float(metrics.f1_score(labels, predicted, **by_class))
    measure = metrics.roc_auc_score if metric == "roc_auc" else metrics.average_precision_score
    rankings = [(labels == c, ranks) for c, ranks in ranked_classes(log_p).items() if c in present]
    return fmean(measure(*ranking, sample_weight=weights) for ranking in rankings)


def _among(weights: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    """None where all are equal, so that a plain count stays exact."""
    return None if weights is None or not np.ptp(weights[rows]) else weights[rows]


def effective_labels(metric: Metric, labels: np.ndarray, weights: np.ndarray) -> float:
    """Kish's effective sample size. Only accuracy is not limited by the rarest class."""
    if metric != "accuracy":
        weights = weights / np.bincount(labels, weights)[labels]
    return float(weights.sum() ** 2 / (weights @ weights)) / (1 + (metric == "average_precision"))


def change_error(
    metric: Metric,
    old: np.ndarray,
    new: np.ndarray,
    labels: np.ndarray,
    rng: np.random.Generator,
    weights: np.ndarray | None = None,
) -> float:
    """The standard error of the change in score, were neither version the better.

    Each node's two answers are swapped at random. A bootstrap would be sure of a single label.
    """
    labelled = np.flatnonzero(labels != NO_LABEL)
    rows = rng.permutation(labelled)[:_MOST_DRAWN]
    old, new, labels, weights = old[rows], new[rows], labels[rows], _among(weights, rows)
    if metric in RANKING_METRICS:  # two versions' scores are on different scales
        old, new = _ranks(old), _ranks(new)
    changes = []
    for swap in rng.random((_DRAWS, len(rows), 1)) < 0.5:
        swapped = (np.where(swap, *pair) for pair in ((old, new), (new, old)))
        changes.append(change(*(score(metric, one, labels, weights) for one in swapped)) or 0)
    return float(np.sqrt(np.square(changes).mean() * len(rows) / len(labelled)))


def _ranks(log_p: np.ndarray) -> np.ndarray:
    ranks = np.zeros(log_p.shape)
    for label, values in ranked_classes(log_p).items():
        ranks[:, label] = rankdata(values)
    return ranks


def accuracy(predicted: np.ndarray, labels: np.ndarray) -> float:
    """Over the labelled nodes, of which there must be one."""
    return float((predicted == labels)[labels != NO_LABEL].mean())


def ranked_classes(log_p: np.ndarray) -> dict[int, np.ndarray]:
    """What nodes are ranked by: for class 1 if there are two, or else for each against the rest."""
    if log_p.shape[1] == 2:
        return {1: log_p[:, 1] - log_p[:, 0]}
    return dict(enumerate(log_p.T))


def mean_of_known(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def change(before: float | None, after: float | None) -> float | None:
    return None if before is None or after is None else after - before


def average_forgetting(then: Sequence[float | None], now: Sequence[float | None]) -> float | None:
    """GCAL's AF: the mean change since each domain's own turn, the latest domain left out."""
    return mean_of_known([change(*pair) for pair in zip(then[:-1], now[:-1], strict=True)])
