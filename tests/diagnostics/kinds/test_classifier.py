import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from regraft.diagnostics.kinds.classifier import (
    OUTPUT_NAMES,
    STAND_IN_NODES,
    ShiftClassifier,
    ShiftNetwork,
    stand_in,
)
from regraft.graphs.transforms import transform
from tests.support import papers, steady


def trained(graph):
    return ShiftClassifier.train(graph, False, np.random.default_rng(0))


def named(classifier, graph):
    return dict(zip(OUTPUT_NAMES, classifier.compare(graph).scores, strict=True))


def test_the_network_learns_each_outputs_frequency_despite_the_weight_of_positives():
    shares = np.array([0.1, 0.2, 0.3, 0.5, 0.7, 0.9])
    inputs, targets = np.full((100, 6), 7.0), np.arange(100)[:, None] < 100 * shares
    network = ShiftNetwork.train(inputs, targets, np.random.default_rng(0))
    assert network.probabilities(inputs[:1])[0] == pytest.approx(shares, abs=0.02)


def test_a_score_runs_from_the_source_to_the_transform_unless_they_hardly_differ():
    classifier = trained(graph := steady())
    above_usual = np.array([0.3, -0.1, 0.7, 0.15, 0, 0.3])
    rises = np.array([0.6, 0.6, 0.6, 0.6, 0.6, 0.01])
    found = replace(classifier, usual=classifier.usual - above_usual, rises=rises).compare(graph)
    assert found.scores == pytest.approx([0.5, 0, 1, 0.25, 0, math.nan], nan_ok=True)


def test_it_is_trained_alike_where_the_caller_has_turned_gradients_off():
    usual = trained(steady())
    with torch.no_grad():
        assert (trained(steady()).network.first == usual.network.first).all()


@pytest.mark.parametrize("nodes", [500, 6000], ids=["whole", "sampled"])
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
    assert small.x.shape == (STAND_IN_NODES, 1)
    assert small.degrees.mean() == pytest.approx(source.degrees.mean(), rel=0.03)
    assert small.degrees.std() == pytest.approx(source.degrees.std(), rel=0.1)
