"""GraphMETRO (Wu et al., NeurIPS 2024): a mixture of experts, each aligned with a reference.

The router learns to tell which transforms made a graph. The experts that it picks learn to undo
them: to give the labels, and the vectors that the reference gives on the untouched graph.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from regraft.diagnostics.kinds.classifier import POSITIVE_WEIGHT
from regraft.graphs.features import column_moments
from regraft.graphs.graph import NO_LABEL
from regraft.graphs.transforms import OUTPUTS, POOL, STRENGTH, Entry, multi_hot, transform
from regraft.models.composites.mixture import Mixture
from regraft.models.sparse import SparseMatrix
from regraft.models.tensors import GraphTensors
from regraft.training.objectives.base import Lesson, Loss

ALIGNMENT_WEIGHT = 1.0
_DRAWS = 3
_NOISE = OUTPUTS - 1
_NOISE_RANK = 64


class Draw(NamedTuple):
    graph: GraphTensors
    kept: Tensor  # the source's row of each of its nodes
    transforms: Tensor  # [OUTPUTS] of 0 and 1


class NoisyMatrix(SparseMatrix):
    """Sparse features plus noise of low rank, which is multiplied without ever being formed.

    The noise is ``G R``, both fresh and normal. As under the dense transform, its entries are
    uncorrelated and have their column's ``spread``. Only ``@`` sees it.
    """

    def __init__(self, x: SparseMatrix, spread: Tensor) -> None:
        super().__init__(x.pattern, x.values)
        self._clean, (nodes, features) = x, x.pattern.shape
        self._of_nodes = torch.randn(nodes, _NOISE_RANK, device=spread.device) / _NOISE_RANK**0.5
        self._of_columns = torch.randn(_NOISE_RANK, features, device=spread.device) * spread

    def __matmul__(self, dense: Tensor) -> Tensor:
        return torch.addmm(self._clean @ dense, self._of_nodes, self._of_columns @ dense)


def draw(lesson: Lesson, entry: Entry) -> Draw:
    is_factored = _NOISE in entry and not isinstance(lesson.graph.x, np.ndarray)
    steps = entry[:-1] if is_factored else entry
    directed = lesson.classifier.architecture.directed
    changed, kept = transform(lesson.graph, steps, lesson.rng, directed)
    graph = lesson.classifier.tensors(changed)
    if is_factored:
        variances = changed.of_features.get("variances", lambda: column_moments(changed.x)[1])
        spread = lesson.on_device(STRENGTH * np.sqrt(variances, dtype=np.float32))
        graph = replace(graph, x=_noisy(graph.x, spread))
    return Draw(graph, lesson.on_device(kept), lesson.on_device(multi_hot(entry)))


def _noisy(x: Tensor | SparseMatrix, spread: Tensor) -> Tensor | SparseMatrix:
    """A part of a sparse graph may be dense."""
    return x + spread * torch.randn_like(x) if isinstance(x, Tensor) else NoisyMatrix(x, spread)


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
        total = total + lesson.loss(logits, drawn.kept)
    return total + ALIGNMENT_WEIGHT * misalignment(hidden, reference[drawn.kept])


def routing_loss(routes: Tensor, transforms: Tensor, positive_weight: float) -> Tensor:
    """The mean binary cross-entropy of ``[N, K]`` logits against one ``[K]`` target."""
    weight = routes.new_tensor(positive_weight)
    return binary_cross_entropy_with_logits(routes, transforms.expand_as(routes), pos_weight=weight)


def misalignment(hidden: Tensor, reference: Tensor) -> Tensor:
    """``‖H - Z‖_F / n``."""
    return (hidden - reference).norm() / len(hidden)
