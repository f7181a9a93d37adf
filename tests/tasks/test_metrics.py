import numpy as np
import pytest

from regraft.tasks.metrics import TILTS, accuracy, change_error, score
from tests.support import METRICS

LABELS = np.array([0, 0, 0, 1, 1, 2, -1])
LOG_P = np.log(
    [
        [0.7, 0.2, 0.1],
        [0.5, 0.1, 0.4],
        [0.3, 0.6, 0.1],
        [0.1, 0.7, 0.2],
        [0.2, 0.3, 0.5],
        [0.35, 0.2, 0.45],
        [0.9, 0.05, 0.05],
    ]
)
# The answers are 0, 0, 1, 1, 2 and 2. Each mean is over the classes 0, 1 and 2.
BY_HAND = {
    "accuracy": 4 / 6,
    "balanced_accuracy": (2 / 3 + 1 / 2 + 1) / 3,
    "macro_f1": (4 / 5 + 2 / 4 + 2 / 3) / 3,
    "roc_auc": (8 / 9 + 7 / 8 + 4 / 5) / 3,  # pairs in the right order
    "average_precision": ((1 + 1 + 3 / 4) / 3 + (1 + 2 / 3) / 2 + 1 / 2) / 3,
}


def two_classes(chances):
    return np.log([[1 - chance, chance] for chance in chances])


@pytest.mark.parametrize("metric", METRICS)
def test_each_metric_by_hand(metric):
    assert score(metric, LOG_P, LABELS) == pytest.approx(BY_HAND[metric])
    assert score(metric, LOG_P, np.full(7, -1)) is None and metric in TILTS


def test_of_two_classes_it_is_class_1_that_is_ranked():
    # From the top: member, other, member, other, other. Class 0 would have (1 + 1 + 3/4) / 3.
    log_p, labels = two_classes([0.9, 0.8, 0.6, 0.3, 0.1]), np.array([1, 0, 1, 0, 0])
    assert score("average_precision", log_p, labels) == pytest.approx((1 + 2 / 3) / 2)
    assert score("roc_auc", log_p, labels) == pytest.approx(5 / 6)


def test_two_classes_are_still_ranked_where_probabilities_round_to_1():
    log_p = np.float32([[-40, 0], [-30, 0]])
    assert score("roc_auc", log_p, np.array([1, 0])) == 1


def test_a_class_without_labels_counts_only_in_macro_f1_and_only_if_it_is_answered():
    labels = np.array([0, 0, 0, 1, 1, -1, -1])
    assert score("balanced_accuracy", LOG_P, labels) == pytest.approx((2 / 3 + 1 / 2) / 2)
    assert score("roc_auc", LOG_P, labels) == pytest.approx((1 + 5 / 6) / 2)
    assert score("macro_f1", LOG_P, labels) == pytest.approx((4 / 5 + 2 / 4 + 0) / 3)
    assert score("macro_f1", LOG_P[:4], labels[:4]) == pytest.approx((4 / 5 + 2 / 3) / 2)


def test_accuracy_skips_unlabelled_nodes():
    assert accuracy(np.array([0, 1, 1, 0]), np.array([0, -1, 0, 0])) == pytest.approx(2 / 3)


def test_gcals_published_auc_is_balanced_accuracy_and_not_roc_auc():
    labels, log_p = np.array([0, 0, 1, 1]), two_classes([0.1, 0.2, 0.4, 0.9])
    assert score("roc_auc", log_p, labels) == 1
    assert score("balanced_accuracy", log_p, labels) == 0.75


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision"])
def test_one_class_alone_has_no_ranking(metric):
    assert score(metric, two_classes([0.1, 0.9, 0.5]), np.array([1, 1, -1])) is None


def test_the_error_of_a_change_in_accuracy_is_mcnemars():
    # 36 of 400 answers differ, so the error is √36 / 400.
    labels, old = np.zeros(400, dtype=int), two_classes([0.1] * 400)
    new = two_classes([0.9] * 36 + [0.2] * 364)
    error = change_error("accuracy", old, new, labels, np.random.default_rng(0))
    assert error == pytest.approx(6 / 400, rel=0.25)


@pytest.mark.parametrize("metric", METRICS)
def test_one_node_is_never_a_clear_change(metric):
    labels, others = np.array([1] + [0] * 30), np.linspace(0.1, 0.4, 30)
    old, new = two_classes([0.9, *others]), two_classes([0.05, *others])
    loss = score(metric, old, labels) - score(metric, new, labels)
    assert 0 < loss < 1.5 * change_error(metric, old, new, labels, np.random.default_rng(0))


def test_sharper_scores_in_the_same_order_add_no_error_to_a_ranking():
    assert change_error("roc_auc", LOG_P, 9 * LOG_P, LABELS, np.random.default_rng(0)) == 0
