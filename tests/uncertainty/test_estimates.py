"""Estimates of any metric, and how labels correct them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax

from regraft.estimation.score import Rough
from regraft.graphs.graph import NO_LABEL
from regraft.memory.labelled import Labels
from regraft.tasks.expected import linearised
from regraft.tasks.metrics import score
from regraft.uncertainty.answers import Answers, PredictionPowered
from regraft.uncertainty.requests import request_labels
from regraft.uncertainty.tracking import Checked, corrected
from tests.support import METRICS

ITEMS = 1500


def domain(classes=2, seed=0):
    """Answers that are surer than they should be, and the truth."""
    rng = np.random.default_rng(seed)
    y = rng.choice(classes, ITEMS, p=np.arange(classes, 0, -1) / sum(range(classes + 1)))
    log_p = log_softmax(2 * (1.2 * np.eye(classes)[y] + rng.normal(size=(ITEMS, classes))), axis=1)
    return Answers(log_p, log_p, disputed=np.abs(log_p[:, 0] - log_p[:, 1]) < 0.5), y


def told(y, rows, labels=None):
    classes = np.where(np.isin(np.arange(len(y)), rows), y, NO_LABEL)
    return replace(labels or Labels.none(len(y)), classes=classes)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("metric", METRICS)
def test_with_certain_labels_the_expected_metric_is_the_metric(metric, classes):
    answers, y = domain(classes)
    found = linearised(metric, answers.log_p_after, np.eye(classes)[y]).value
    assert found == pytest.approx(score(metric, answers.log_p_after, y), abs=1e-6)


@pytest.mark.parametrize("metric", ["accuracy", "average_precision"])
def test_requested_labels_give_an_unbiased_estimate_with_an_honest_interval(metric):
    answers, y = domain()
    truth, found, counted = score(metric, answers.log_p_after, y), [], []
    for seed in range(120):
        rows, labels = request_labels(Labels.none(ITEMS), answers, metric, 150, str(seed))
        labels = told(y, rows, labels)
        found.append(PredictionPowered(answers, labels).measure(metric, answers.log_p_after))
        counted.append(
            [score(metric, answers.log_p_after, labels.evidence, w) for w in (labels.weights, None)]
        )
    weighted, unweighted = np.mean(counted, axis=0) - truth
    assert abs(np.mean([one.value for one in found]) - truth) < 0.012
    assert np.mean([one.interval.low <= truth <= one.interval.high for one in found]) > 0.83
    assert abs(weighted) < 0.015 and (metric != "accuracy" or unweighted < -0.03)


def test_asking_twice_is_asking_once_for_as_many():
    answers, y = domain()
    first, labels = request_labels(Labels.none(ITEMS), answers, "accuracy", 30, "a")
    second, twice = request_labels(told(y, first[:9], labels), answers, "accuracy", 20, "a")
    both, once = request_labels(Labels.none(ITEMS), answers, "accuracy", 50, "a")
    assert sorted([*first, *second]) == both.tolist()
    np.testing.assert_allclose(told(y, both, twice).weights, told(y, both, once).weights, rtol=1e-5)
    assert answers.disputed[both].mean() > 1.5 * answers.disputed.mean()


def test_a_request_that_is_still_open_does_not_reweigh_an_answered_one():
    answers, y = domain()
    rows, labels = request_labels(Labels.none(ITEMS), answers, "accuracy", 100, "a")
    _, later = request_labels(labels := told(y, rows, labels), answers, "accuracy", 1200, "a")
    np.testing.assert_allclose(later.weights, labels.weights)


def test_with_every_label_the_estimate_is_exact():
    answers, y = domain(3)
    found = PredictionPowered(answers, told(y, range(ITEMS))).measure(
        "macro_f1", answers.log_p_after
    )
    assert found == pytest.approx((score("macro_f1", answers.log_p_after, y), 0), abs=1e-6)


def test_linked_labels_that_err_together_are_less_evidence():
    answers, y = domain()
    rows = np.argsort((answers.log_p_after.argmax(axis=1) == y)[:200])
    labels = told(y, rows)
    apart, linked = (
        PredictionPowered(answers, one).measure("accuracy", answers.log_p_after)
        for one in (labels, replace(labels, links=np.array([rows[:-1], rows[1:]])))
    )
    assert linked.value == apart.value and linked.error > 1.4 * apart.error


def after(errors):
    forecast = Rough(0.8, 0.04)
    checked = [Checked(at, forecast, Rough(0.8 + e, 0.02)) for at, e in enumerate(errors)]
    return corrected(forecast, len(errors), checked)


def test_earlier_errors_move_an_estimate_and_erratic_ones_widen_it():
    steady, erratic = after([-0.15] * 6), after([-0.15, 0.15] * 3)
    assert steady.value == pytest.approx(0.65, abs=0.02) and erratic.error > 2 * steady.error
    assert after([-0.78]).value < 0.15
