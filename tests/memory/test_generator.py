import math

import numpy as np
import pytest
import torch

from regraft.memory import generator
from regraft.memory.generator import (
    GeneratorObjective,
    MemoryGenerator,
    edge_divergence,
    embedding_distance,
    feature_divergence,
    gradient_distance,
    relaxed_edges,
)
from regraft.models.devices import CPU, seeded
from regraft.models.losses import information_loss
from tests.support import drifted


def test_gradient_distance_has_one_cosine_per_input_feature():
    # Written as [out, in]. The columns give 0 + (1 - 1/√2) + 1; the wrong axis gives 0.68377.
    memory, real = torch.tensor([[1.0, 0, 2], [0, 1, 0]]), torch.tensor([[1.0, 1, 0], [0, 1, 0]])
    assert gradient_distance([memory.T], [real.T]).item() == pytest.approx(1.29289, abs=1e-5)


def test_the_regulariser():
    features = feature_divergence(torch.tensor([1.0, 0]), torch.tensor([1.0, 4]).log())
    assert features.sum().item() == pytest.approx(1.306853, abs=1e-5)
    assert edge_divergence(torch.tensor(0.0)).item() == pytest.approx(0.510826, abs=1e-5)


def test_relaxed_edges():
    assert relaxed_edges(torch.tensor(0.0), torch.tensor(0.8)).item() == pytest.approx(16 / 17)
    edges = relaxed_edges(torch.tensor(math.log(3)), torch.linspace(0, 1, 10_001))
    assert (edges > 0.5).float().mean().item() == pytest.approx(0.75, abs=1e-3)


@pytest.mark.parametrize(("memory", "expected"), [([2.0, 2], 0), ([3.0, 0], 2.5)])
def test_embedding_distance_compares_means(memory, expected):
    real = torch.tensor([[1.0, 0], [3, 0], [1, 4], [3, 4]])
    assert embedding_distance(torch.tensor([memory]), real.mean(dim=0)).item() == expected


@pytest.fixture
def setting(bundle):
    classifier = bundle.source.classifier(bundle.version, CPU)
    return classifier, classifier.scale(drifted())


def test_every_part_of_the_generator_gets_a_gradient(setting):
    classifier, scaled = setting
    with seeded(0, CPU):
        model = MemoryGenerator(scaled.x, 16)
        GeneratorObjective(classifier.network, classifier.tensors(scaled))(model).backward()
    assert [name for name, p in model.named_parameters() if not p.grad.abs().sum() > 0] in (
        [],
        ["encoder.bias"],  # standardising cancels it
    )


@pytest.mark.parametrize(
    "loss", ["gradient_distance", "feature_divergence", "edge_divergence", "embedding_distance"]
)
def test_each_loss_shapes_the_memory(setting, monkeypatch, loss):
    def generate():
        with seeded(0, CPU):
            return generator.generate_memory(*setting, 16).x

    whole, original = generate(), getattr(generator, loss)
    monkeypatch.setattr(generator, loss, lambda *inputs: 0 * original(*inputs))
    assert not np.allclose(generate(), whole, atol=1e-4)


def test_training_brings_the_memorys_gradient_nearer_the_graphs(setting, monkeypatch):
    classifier, scaled = setting

    def gradient(graph):
        loss = information_loss(classifier.network(classifier.tensors(graph)))
        return torch.autograd.grad(loss, classifier.network.first.weight)

    def distance():
        with seeded(0, CPU):
            memory = generator.generate_memory(classifier, scaled, 64)
        return gradient_distance(gradient(memory), gradient(scaled))

    trained = distance()
    monkeypatch.setattr(generator, "STEPS", 0)
    assert trained < 0.9 * distance()
