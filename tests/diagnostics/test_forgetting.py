import numpy as np
import pytest

from regraft.diagnostics.forgetting import Revisit, forgetting_report, revisit_source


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
    log_p = np.log([[0.7, 0.3], [0.4, 0.6], [0.1, 0.9]])
    source = revisit_source("roc_auc", np.array([0, 0, -1]), log_p, log_p)
    report = forgetting_report(1, "roc_auc", [source, Revisit("a", 1, 0, 0.7, 0.7)])
    assert (report.domains[0].agreement, report.measured_average_performance) == (1, 0.7)
    assert report.warnings == [
        "the source is left out: ROC-AUC needs held-out labels of two classes"
    ]
