import numpy as np
import pytest

from regraft.diagnostics.agreement import edge_kappa, kappa_gain
from regraft.diagnostics.forgetting import Revisit, forgetting_report
from regraft.diagnostics.scores import accuracy, balanced_accuracy, roc_auc


def test_accuracy_skips_unlabelled_nodes():
    assert accuracy(np.array([0, 1, 1, 0]), np.array([0, -1, 0, 0])) == pytest.approx(2 / 3)


def test_gcals_published_auc_is_balanced_accuracy_and_not_roc_auc():
    labels, scores = np.array([0, 0, 1, 1]), np.array([0.1, 0.2, 0.4, 0.9])
    assert roc_auc(scores, labels) == 1
    assert balanced_accuracy(scores > 0.5, labels) == 0.75


def test_one_class_alone_has_no_roc_auc():
    assert roc_auc(np.array([0.1, 0.9]), np.array([1, 1])) is None


def test_average_performance_and_forgetting():
    # Scores after each turn: (0.8), (0.7, 0.6), (0.6, 0.7, 0.5).
    turns = [("source", 0.8, 0.6), ("a", 0.6, 0.7), ("b", 0.5, 0.5)]
    report = forgetting_report(
        2, [Revisit(n, 0.9, now - then, then, now) for n, then, now in turns]
    )
    assert report.measured_average_performance == pytest.approx(0.6)
    assert report.measured_average_forgetting == pytest.approx(-0.05)
    assert report.estimated_average_forgetting == pytest.approx(-0.05)
    assert report.warnings == []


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
