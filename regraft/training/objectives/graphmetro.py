"""GraphMETRO (Wu et al., NeurIPS 2024): a mixture of experts, each aligned with a reference.

The router learns to tell which transforms made a graph. The experts that it picks learn to undo
them: to give the labels, and the vectors that the reference gives on the untouched graph.
"""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from regraft.diagnostics.kinds.classifier import POSITIVE_WEIGHT
from regraft.graphs.graph import NO_LABEL
from regraft.graphs.transforms import POOL
from regraft.models.composites.mixture import Mixture
from regraft.training.objectives.base import Lesson, Loss
from regraft.training.objectives.draws import Draw, draw

ALIGNMENT_WEIGHT = 1.0
_DRAWS = 3


def loss(lesson: Lesson) -> Loss:
    network = lesson.classifier.network
    assert isinstance(network, Mixture)
    network.router.requires_grad_()

    def total(_epoch: int) -> Tensor:
        reference = network.reference(lesson.tensors)
        draws = (draw(lesson, POOL[at]) for at in lesson.rng.integers(len(POOL), size=_DRAWS))
        return torch.stack([draw_loss(lesson, network, one, reference) for one in draws]).mean()

    return total


def draw_loss(lesson: Lesson, network: Mixture, drawn: Draw, reference: Tensor) -> Tensor:
    routes = network.router(drawn.graph)
    hidden, logits = network.routed(drawn.graph, routes)
    total = routing_loss(routes, drawn.transforms, POSITIVE_WEIGHT)
    if (lesson.targets[drawn.kept] != NO_LABEL).any():
        total = total + lesson.cross_entropy(logits, drawn.kept)
    return total + ALIGNMENT_WEIGHT * misalignment(hidden, reference[drawn.kept])


def routing_loss(routes: Tensor, transforms: Tensor, positive_weight: float) -> Tensor:
    """The mean binary cross-entropy of ``[N, K]`` logits against one ``[K]`` target."""
    weight = routes.new_tensor(positive_weight)
    return binary_cross_entropy_with_logits(routes, transforms.expand_as(routes), pos_weight=weight)


def misalignment(hidden: Tensor, reference: Tensor) -> Tensor:
    """``‖H - Z‖_F / n``."""
    return (hidden - reference).norm() / len(hidden)
