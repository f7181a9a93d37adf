from dataclasses import replace

import numpy as np
import pytest
import torch

from regraft.graphs.transforms import multi_hot
from regraft.models.composites.mixture import mixed
from regraft.models.devices import CPU, seeded
from regraft.models.tensors import on_device
from regraft.training import fit as training
from regraft.training.objectives import OBJECTIVES, graphmetro
from regraft.training.objectives.graphmetro import NoisyMatrix, draw
from tests.support import papers, steady


def lesson_of(objective, graph, monkeypatch):
    lessons, real = [], OBJECTIVES[objective]
    spy = replace(real, for_nodes=lambda lesson: lessons.append(lesson) or real.for_nodes(lesson))
    monkeypatch.setitem(OBJECTIVES, objective, spy)
    monkeypatch.setattr(training, "MOST_EPOCHS", 1)
    training.fit([graph], training.FitSettings(objective=objective))
    return lessons[0]


def test_experts_are_mixed_by_the_softmax_of_the_routes():
    outputs = torch.tensor([[[8.0, 0]], [[0, 8]], [[8, 8]]])
    assert mixed(torch.tensor([[1.0, 2, 5]]).log(), outputs)[0].tolist() == pytest.approx([6, 7])


@pytest.mark.parametrize(("positive_weight", "loss"), [(1.0, 0.6931), (4.0, 1.3863)])
def test_the_routing_loss_of_zero_logits(positive_weight, loss):
    target = torch.tensor(multi_hot((1, 3)))
    found = graphmetro.routing_loss(torch.zeros(1, 6), target, positive_weight)
    assert found == pytest.approx(loss, abs=1e-4)


@pytest.mark.parametrize(("copies", "distance"), [(1, 2.5), (4, 1.25)])
def test_misalignment_is_a_norm_over_the_rows(copies, distance):
    rows = torch.tensor([[3.0, 0], [0, 4]]).repeat(copies, 1)
    assert graphmetro.misalignment(rows + 1, torch.ones_like(rows)) == pytest.approx(distance)


@pytest.mark.parametrize("objective", ["graphmetro", "graphmetro-shared"])
def test_alignment_adds_exactly_its_distance_and_only_routing_reaches_the_router(
    objective, monkeypatch
):
    lesson = lesson_of(objective, steady(nodes=200), monkeypatch)
    network, drawn = lesson.classifier.network.eval(), draw(lesson, (2, 4))
    reference, router = network.reference(lesson.tensors), list(network.router.parameters())
    aligned = graphmetro.draw_loss(lesson, network, drawn, reference)
    monkeypatch.setattr(graphmetro, "ALIGNMENT_WEIGHT", 0)
    unaligned = graphmetro.draw_loss(lesson, network, drawn, reference)
    hidden, _ = network.hidden_and_logits(drawn.graph)
    distance = graphmetro.misalignment(hidden, reference[drawn.kept]).item()
    assert distance > 0.01 and (aligned - unaligned).item() == pytest.approx(distance, abs=1e-5)
    routing = graphmetro.routing_loss(network.router(drawn.graph), drawn.transforms, 4.0)
    torch.testing.assert_close(*(torch.autograd.grad(one, router) for one in (aligned, routing)))


def test_sparse_features_get_their_columns_noise_without_becoming_dense(monkeypatch):
    lesson = lesson_of("graphmetro-shared", papers(), monkeypatch)
    with seeded(0, CPU):
        noisy, x = draw(lesson, (5,)).graph.x, lesson.graph.x
    assert isinstance(noisy, NoisyMatrix)
    every = torch.eye(x.shape[1])
    noise = (noisy @ every - on_device(x, CPU) @ every).numpy()
    used = (spread := x.toarray().std(axis=0)) > 0
    assert np.mean(noise.std(axis=0)[used] / spread[used]) == pytest.approx(0.5, abs=0.02)
