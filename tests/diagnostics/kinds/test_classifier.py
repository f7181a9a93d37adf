import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from regraft.diagnostics.kinds import network
from regraft.diagnostics.kinds.classifier import OUTPUT_NAMES, ShiftClassifier, scores
from regraft.diagnostics.kinds.network import ShiftNetwork, probabilities, weighted_loss
from regraft.diagnostics.kinds.stand_in import MOST_NODES, stand_in
from regraft.graphs.transforms import multi_hot, transform
from tests.support import papers, steady


def trained(graph):
    return ShiftClassifier.train(graph, False, np.random.default_rng(0))


def named(classifier, graph):
    return dict(zip(OUTPUT_NAMES, classifier.compare(graph).scores, strict=True))


@pytest.mark.parametrize(("positive_weight", "loss"), [(1, 0.6931), (4, 1.3863)])
def test_the_loss_of_zero_logits(positive_weight, loss):
    found, _ = weighted_loss(np.zeros((1, 6)), multi_hot((1, 3)), positive_weight)
    assert found == pytest.approx(loss, abs=1e-4)


def test_probabilities_are_rid_of_the_positive_weight_and_scored_between_source_and_transform():
    assert probabilities(np.log([1, 4, 16])) == pytest.approx([0.2, 0.5, 0.8])
    mean = probabilities(np.log([1, 16])).mean()
    assert mean == pytest.approx(0.5)
    found = scores(np.array([mean, 0.1, 0.9, 0.9]), 0.2, np.array([0.6, 0.6, 0.6, 0.09]))
    assert found == pytest.approx([0.5, 0, 1, math.nan], nan_ok=True)


def test_the_gradient_is_that_of_the_loss():
    rng = np.random.default_rng(0)
    inputs, targets = rng.normal(size=(9, 6)), rng.integers(2, size=(9, 6))
    values = rng.normal(size=network.FIRST_WIRES.size + network.SECOND_WIRES.size)

    def both(values):
        return ShiftNetwork._from(values).loss_and_gradient(inputs, targets)

    assert both(values)[1] == pytest.approx(approx_fprime(values, lambda v: both(v)[0]), abs=1e-5)


@pytest.mark.parametrize("nodes", [500, 6000], ids=["repeated", "sampled"])
@pytest.mark.parametrize(
    ("name", "unlike"), [("drop_edges", "add_edges"), ("add_edges", "drop_edges")]
)
def test_a_transform_of_another_graph_is_recognised(nodes, name, unlike):
    classifier, graph = trained(steady(nodes=nodes)), steady(1, nodes=3000)
    changed = transform(graph, (OUTPUT_NAMES.index(name),), np.random.default_rng(0), False).graph
    found = named(classifier, changed)
    assert found[name] > 0.8 and found[unlike] == 0
    assert named(classifier, graph)[name] < 0.2


def test_noise_on_words_is_recognised_and_sets_off_nothing_about_edges():
    classifier, graph = trained(papers()), papers(1)
    noisy = transform(graph, (5,), np.random.default_rng(0), False).graph
    before, after = (named(classifier, one) for one in (graph, noisy))
    assert before.pop("add_noise") < 0.1 < 0.9 < after.pop("add_noise")
    assert after == pytest.approx(before, nan_ok=True)


def test_a_large_sources_stand_in_is_bounded_and_keeps_its_degrees():
    source = steady(nodes=20_000, degree=10)
    source = replace(source, x=source.x[:, :2])
    small = stand_in(source, np.array([1]), False, np.random.default_rng(0))
    assert small.x.shape == (MOST_NODES, 1)
    assert small.degrees.mean() == pytest.approx(source.degrees.mean(), rel=0.03)
    assert small.degrees.std() == pytest.approx(source.degrees.std(), rel=0.1)
