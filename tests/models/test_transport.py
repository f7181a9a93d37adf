import math

import numpy as np
import ot
import pytest
import torch

from regraft.errors import NumericalError
from regraft.models import transport
from regraft.models.transport import (
    exact_plan,
    joint_loss,
    label_distance,
    label_loss,
    soft_pseudo_labels,
)

FOUR = np.log([[0.9, 0.1], [0.8, 0.2], [0.6, 0.4], [0.3, 0.7]])
EVEN = np.array([0.5, 0.5])


def random_log_p(nodes, classes):
    return np.log(np.random.default_rng(0).dirichlet(np.ones(classes), nodes))


@pytest.mark.parametrize(
    ("log_p", "shares", "expected"),
    [
        (FOUR, EVEN, 0.400367),  # -ln(0.9 · 0.8 · 0.4 · 0.7) / 4
        (FOUR, [0.75, 0.25], 0.299001),  # every node gets its own best class
        (np.log([[0.9, 0.1], [0.1, 0.9]]), EVEN, 0.105361),
        (np.log([[0.1, 0.9], [0.9, 0.1]]), EVEN, 0.105361),
        (np.log([[0.9, 0.1], [0.9, 0.1]]), EVEN, 1.203973),
        (np.log(np.full((5, 3), 1 / 3)), [0.7, 0.3, 0], math.log(3)),
    ],
)
def test_w1_of_worked_examples(log_p, shares, expected):
    assert label_distance(log_p, np.array(shares)) == pytest.approx(expected, abs=1e-5)


def test_the_plan_is_a_labelling_with_quotas():
    assert (4 * exact_plan(-FOUR, EVEN)).tolist() == [[1, 0], [1, 0], [0, 1], [0, 1]]


@pytest.mark.parametrize(
    ("log_p", "labels"), [(FOUR, [0, 0, 1, 1]), (random_log_p(37, 4), [0, 1, 1, 2, 3, 3, 3] * 3)]
)
def test_classes_by_nodes_equals_the_full_problem(log_p, labels):
    full = ot.emd2([], [], np.ascontiguousarray(-log_p[:, labels]))
    assert label_distance(log_p, np.bincount(labels) / len(labels)) == pytest.approx(
        full, abs=1e-12
    )


def test_the_gradient_is_prediction_less_pseudo_label():
    logits = torch.tensor(FOUR, requires_grad=True)
    label_loss(logits.log_softmax(dim=1), EVEN).backward()
    assert logits.grad[:, 0].tolist() == pytest.approx([-0.025, -0.05, 0.15, 0.075])


@pytest.mark.parametrize(("alpha", "expected"), [(0, 0.223144), (1, 1.223144), (2, 1.609438)])
def test_the_joint_cost_uncrosses_the_plan_as_alpha_grows(alpha, expected):
    hidden, log_p = torch.tensor([[0.0], [1.0]]), torch.tensor([[0.2, 0.8], [0.8, 0.2]]).log()
    loss = joint_loss(log_p, hidden, torch.tensor([0, 1]), hidden, alpha)
    assert loss.item() == pytest.approx(expected, abs=1e-5)


def test_many_nodes_are_solved_exactly():
    log_p = random_log_p(50_000, 2)
    ranked = log_p[np.argsort(log_p[:, 1] - log_p[:, 0])]  # with two classes, sorting is exact
    expected = -(ranked[:15_000, 0].sum() + ranked[15_000:, 1].sum()) / 50_000
    assert label_distance(log_p, np.array([0.3, 0.7])) == pytest.approx(expected, abs=1e-9)


def test_a_huge_cost_does_not_swamp_the_others():
    log_p = np.vstack([FOUR, [[0, -1e32], [-1e32, 0]]])
    assert label_distance(log_p, EVEN) == pytest.approx(0.400367 * 4 / 6, abs=1e-5)


def test_a_nan_is_an_error_and_not_a_distance_of_zero():
    log_p = np.vstack([FOUR, [[np.nan, 0]]])
    with pytest.raises(NumericalError, match="not finite"):
        label_distance(log_p, EVEN)
    with pytest.raises(NumericalError, match="not finite"):
        soft_pseudo_labels(log_p, EVEN, 0.5)


def test_an_unconverged_plan_is_never_a_result(monkeypatch):
    monkeypatch.setattr(transport, "_MOST_PIVOTS", 5)
    monkeypatch.setattr(transport, "_SINKHORN_STEPS", 1)
    log_p, shares = random_log_p(100, 3), np.array([0.8, 0.1, 0.1])
    with pytest.raises(NumericalError, match="did not reach the optimum"):
        label_distance(log_p, shares)
    with pytest.raises(NumericalError, match="did not converge"):
        soft_pseudo_labels(log_p, shares, 0.5)


def test_soft_labels_meet_the_shares_and_approach_the_exact_plan():
    log_p, shares = random_log_p(200, 4), np.array([0.6, 0.3, 0.1, 0])
    labels = soft_pseudo_labels(log_p, shares, regularisation=0.1)
    np.testing.assert_allclose(labels.mean(axis=0), shares, atol=5e-3)
    np.testing.assert_allclose(labels.sum(axis=1), 1)
    cost = -(labels * log_p).sum(axis=1).mean()
    assert cost == pytest.approx(label_distance(log_p, shares), abs=0.02)


def test_soft_labels_meet_the_shares_even_from_certain_predictions():
    log_p = np.array([[0, -1e30]] * 51 + [[-np.inf, 0]] * 49)
    labels = soft_pseudo_labels(log_p, EVEN, regularisation=0.5)
    np.testing.assert_allclose(labels.mean(axis=0), EVEN, atol=5e-3)
