import numpy as np
import pytest

from regraft.diagnostics.agreement import edge_kappa, kappa_gain
from regraft.diagnostics.forgetting import Revisit, forgetting_report, revisit_source
from regraft.diagnostics.scores import TILTS, accuracy, change_error, score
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


def test_average_performance_and_forgetting():
    # Scores after each turn: (0.8), (0.7, 0.6), (0.6, 0.7, 0.5).
    turns = [("source", 0.8, 0.6), ("a", 0.6, 0.7), ("b", 0.5, 0.5)]
    report = forgetting_report(
        2, "accuracy", [Revisit(n, 0.9, now - then, then, now) for n, then, now in turns]
    )
    assert report.measured_average_performance == pytest.approx(0.6)
    assert report.measured_average_forgetting == pytest.approx(-0.05)
    assert report.estimated_average_forgetting == pytest.approx(-0.05)
    assert report.warnings == []


def test_a_source_that_cannot_be_ranked_is_left_out_with_a_warning():
    source = revisit_source("roc_auc", np.array([0, 0, 0, -1, -1, -1, -1]), LOG_P, LOG_P)
    report = forgetting_report(1, "roc_auc", [source, Revisit("a", 1, 0, 0.7, 0.7)])
    assert (report.domains[0].agreement, report.measured_average_performance) == (1, 0.7)
    assert report.warnings == [
        "the source is left out: ROC-AUC needs held-out labels of two classes"
    ]


def test_kappa_by_hand():
    # Three of four edges agree. Ends are 5/8 and 3/8 of the classes, so chance is 34/64.
    labels, edges = np.array([0, 0, 0, 1, 1]), np.array([[0, 1, 3, 2], [1, 2, 4, 3]])
    assert edge_kappa(labels, edges) == pytest.approx((48 - 34) / (64 - 34))


def test_kappa_is_undefined_without_edges_or_with_one_class():
    assert edge_kappa(np.array([0, 1]), np.zeros((2, 0), dtype=int)) is None
    assert edge_kappa(np.array([1, 1, 0]), np.array([[0], [1]])) is None


def test_the_bootstrap_error_is_the_spread_over_fresh_edges():
    rng = np.random.default_rng(0)
    before, after = rng.integers(3, size=(2, 5000))
    runs = [kappa_gain(before, after, rng.integers(5000, size=(2, 400)), rng) for _ in range(100)]
    gains, errors = np.array(runs).T
    assert errors.mean() == pytest.approx(gains.std(), rel=0.2)
