"""Features that would mislead a model: running numbers, near-constants and the label itself."""

from collections.abc import Iterator

import numpy as np

from regraft.graphs.features import Features, dense_columns
from regraft.graphs.graph import NO_LABEL

TELLING_ROWS = 20  # fewer may be distinct, or all alike, by chance
_WIDEST_STEP = 20  # on average, in an export that has been filtered
_NEARLY_ALL = 0.99
_GIVEN_AWAY = 0.97
_MOST_ROWS = 5000
_FEWEST_IN_CLASS = 4


def is_running_number(column: np.ndarray) -> bool:
    """Whether its values are distinct whole numbers that are mostly consecutive, or count up."""
    values = column[~np.isnan(column)]
    if len(values) < TELLING_ROWS or (values != np.floor(values)).any():
        return False
    gaps, steps = np.diff(np.sort(values)), np.diff(values)
    counts_up = (steps > 0).all() and (steps.mean() <= _WIDEST_STEP or np.ptp(steps) == 0)
    return bool(gaps.all() and (np.median(gaps) == 1 or counts_up))


def commonest_share(block: np.ndarray) -> float:
    """Of the rows of ``[N, K]``. A missing value counts as a value."""
    weights = np.random.default_rng(0).random(block.shape[1])
    return np.unique(block @ weights, return_counts=True)[1].max() / len(block)


def foretelling(block: np.ndarray, y: np.ndarray) -> float:
    """The balanced accuracy of a small tree on ``[N, K]``, on rows that it was not grown on."""
    from sklearn.model_selection import StratifiedKFold, cross_val_score
    from sklearn.tree import DecisionTreeClassifier

    usable = (y != NO_LABEL) & (np.bincount(y + 1)[y + 1] >= _FEWEST_IN_CLASS)
    if usable.sum() < TELLING_ROWS or (classes := len(np.unique(y[usable]))) < 2:
        return 0
    leaves = 4 * classes + block.shape[1]
    tree = DecisionTreeClassifier(max_leaf_nodes=leaves, class_weight="balanced", random_state=0)
    halves = StratifiedKFold(2, shuffle=True, random_state=0)
    return cross_val_score(
        tree, block[usable], y[usable], scoring="balanced_accuracy", cv=halves
    ).mean()


def suspicions(x: Features, columns: list[int], y: np.ndarray | None) -> Iterator[str]:
    """What is wrong with one column of a table, which has become those columns of ``x``."""
    if x.shape[0] < TELLING_ROWS:
        return
    rows = np.sort(np.random.default_rng(0).permutation(x.shape[0])[:_MOST_ROWS])
    if len(columns) == 1 and is_running_number(dense_columns(x, np.array(columns))[:, 0]):
        yield "is a running number, which later graphs will continue"
    block = dense_columns(x[rows], np.array(columns))
    if (share := commonest_share(block)) >= _NEARLY_ALL:
        yield "is constant" if share == 1 else f"is nearly constant: {share:.1%} of rows are alike"
    if share < 1 and y is not None and (score := foretelling(block, y[rows])) >= _GIVEN_AWAY:
        yield (
            f"gives the label away: it alone has {score:.0%} balanced accuracy. If it is not known "
            "before the label is, --ignore it"
        )
