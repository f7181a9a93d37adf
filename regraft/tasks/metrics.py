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


def score(metric: Metric, log_p: np.ndarray, labels: np.ndarray) -> float | None:
    """Over the labelled nodes, and ``None`` where they are too few."""
    if not can_score(metric, labels):
        return None
    log_p, labels = log_p[labels != NO_LABEL], labels[labels != NO_LABEL]
    present, predicted = np.unique(labels), log_p.argmax(axis=1)
    if metric == "accuracy":
        return accuracy(predicted, labels)
    from sklearn import metrics  # slow to import

    if metric == "balanced_accuracy":
        return float(metrics.recall_score(labels, predicted, labels=present, average="macro"))
    if metric == "macro_f1":
        return float(metrics.f1_score(labels, predicted, average="macro"))
    measure = metrics.roc_auc_score if metric == "roc_auc" else metrics.average_precision_score
    rankings = ranked_classes(log_p).items()
    return fmean(measure(labels == label, ranks) for label, ranks in rankings if label in present)


def change_error(
    metric: Metric, old: np.ndarray, new: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> float:
    """The standard error of the change in score, were neither version the better.

    Each node's two answers are swapped at random. A bootstrap would be sure of a single label.
    """
    labelled = np.flatnonzero(labels != NO_LABEL)
    rows = rng.permutation(labelled)[:_MOST_DRAWN]
    old, new, labels = old[rows], new[rows], labels[rows]
    if metric in RANKING_METRICS:  # two versions' scores are on different scales
        old, new = _ranks(old), _ranks(new)
    changes = [
        change(*(score(metric, np.where(swap, *pair), labels) for pair in ((old, new), (new, old))))
        or 0
        for swap in rng.random((_DRAWS, len(rows), 1)) < 0.5
    ]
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
