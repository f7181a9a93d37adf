"""Scores that need labels."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from regraft.graphs.graph import NO_LABEL


def accuracy(predicted: np.ndarray, labels: np.ndarray) -> float:
    """Over the labelled nodes, of which there must be one."""
    return float((predicted == labels)[labels != NO_LABEL].mean())


def balanced_accuracy(predicted: np.ndarray, labels: np.ndarray) -> float:
    """The mean recall of the classes that occur. GCAL's published Twitch "AUC" is this."""
    present = np.unique(labels[labels != NO_LABEL])
    return fmean(float((predicted[labels == label] == label).mean()) for label in present)


def roc_auc(scores: np.ndarray, labels: np.ndarray) -> float | None:
    """The chance that a node of class 1 outscores one of class 0; ``None`` if either is absent."""
    positive, negative = scores[labels == 1], scores[labels == 0]
    pairs = len(positive) * len(negative)
    if not pairs:
        return None
    from scipy.stats import mannwhitneyu  # slow to import

    return float(mannwhitneyu(positive, negative).statistic / pairs)


def mean_of_known(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def change(before: float | None, after: float | None) -> float | None:
    return None if before is None or after is None else after - before


def average_forgetting(then: Sequence[float | None], now: Sequence[float | None]) -> float | None:
    """GCAL's AF: the mean change since each domain's own turn, the latest domain left out."""
    return mean_of_known([change(*pair) for pair in zip(then[:-1], now[:-1], strict=True)])
