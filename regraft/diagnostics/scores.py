"""Scores that need labels."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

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
_BOOTSTRAP_DRAWS = 50
_MOST_DRAWN = 20_000


def score(metric: Metric, log_p: np.ndarray, labels: np.ndarray) -> float | None:
    """Over the labelled nodes. ``None`` without any, and for a ranking without two classes."""
    log_p, labels = log_p[labels != NO_LABEL], labels[labels != NO_LABEL]
    present, predicted = np.unique(labels), log_p.argmax(axis=1)
    if len(present) < (2 if metric in RANKING_METRICS else 1):
        return None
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
    """The standard error of the change in score, from a paired bootstrap of the labelled nodes."""
    labelled = np.flatnonzero(labels != NO_LABEL)
    draws = rng.choice(labelled, (_BOOTSTRAP_DRAWS, min(len(labelled), _MOST_DRAWN)))
    changes = [
        change(*(score(metric, log_p[rows], labels[rows]) for log_p in (old, new))) or 0
        for rows in draws
    ]
    return float(np.std(changes, ddof=1) * np.sqrt(draws.shape[1] / len(labelled)))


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
