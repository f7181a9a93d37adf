"""Inspired by VIVACE (ICML 2025), from a partial description: it is no reproduction.

A mask splits each graph into an invariant and a variant part. Graphs whose variant part gives
their class away count less in training the classifier of the invariant part.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from regraft.models.backbones import BACKBONES
from regraft.models.composites.invariant import BUDGET, InvariantPart, masked_part
from regraft.models.learnable_adjacency import EdgeScore
from regraft.models.sparse import SparseMatrix
from regraft.models.tensors import GraphTensors
from regraft.training.objectives.base import BATCH, Course, SetLesson

CONTRAST = 0.5
LEAST_PROPENSITY = 0.05
# Epochs with even weights and a fixed mask. Weights leave few graphs that count, and from those
# alone a network may never start to learn.
WARM_UP = 20
_DROPPED = 0.1
_WIDTH = 32


def variance_contrast(
    one: Tensor, other: Tensor, labels: Tensor, temperature: float = 0.5, spread: float = 1.0
) -> Tensor:
    """The mean of each class's contrastive loss between two ``[B, width]`` views.

    ``spread`` times their variance is added. A class needs two graphs to count.
    """
    losses = []
    for label in labels.unique():
        if len(rows := (labels == label).nonzero()[:, 0]) > 1:
            scores = one[rows] @ other[rows].T / temperature
            losses.append(-(scores.log_softmax(0) + scores.log_softmax(1)).diagonal().mean() / 2)
    if not losses:
        return one.new_zeros(())
    by_class = torch.stack(losses)
    return by_class.mean() + spread * by_class.var(correction=0)


def generalised_cross_entropy(log_p: Tensor, q: float = 0.7) -> Tensor:
    """Of each graph's ``[B]`` true class. It learns most from graphs that are already easy."""
    return -(q * log_p).expm1().mean() / q


def propensity_weights(p: Tensor, least: float) -> Tensor:
    """The inverses of ``[B]`` chances, with a mean of 1 and no gradient."""
    inverses = 1 / p.detach().clamp_min(least)
    return inverses / inverses.mean()


def budget_loss(graphs: GraphTensors, logits: EdgeScore) -> Tensor:
    """Each graph's mean mask against the budget, which keeps masks from all or nothing."""
    assert graphs.pooling
    edges, _ = graphs.adjacency.edge_list(self_loops=False)
    by_graph = replace(graphs.pooling, batch=graphs.pooling.batch[edges[0]])
    means = by_graph.mean(logits(*edges).sigmoid()[:, None])[by_graph.batch.unique()]
    return (means - BUDGET).square().sum() / max(len(means), 1)


def course(lesson: SetLesson) -> Course:
    training = _Training(lesson)
    return Course(training.losses, training.variant, WARM_UP, training.held_out_weights)


class _Training:
    def __init__(self, lesson: SetLesson) -> None:
        network, shape = lesson.classifier.network, lesson.classifier.architecture
        assert isinstance(network, InvariantPart)
        self._lesson, self._network, y = lesson, network, np.asarray(lesson.graphs.y)
        self.variant = _Variant(shape.backbone, shape.width, len(shape.classes))
        self.variant.to(lesson.classifier.device)
        self._members = [np.flatnonzero(y == label) for label in np.unique(y)]
        self._each = max(BATCH // len(self._members), 2)
        # Batches hold as many of each class, so this gives the classes their usual say back.
        counts = np.bincount(y, minlength=len(shape.classes))
        stands_for = lesson.class_weights.new_tensor(counts / counts.clip(1, self._each))
        self._say = lesson.class_weights * stands_for

    def losses(self, epoch: int) -> Iterator[Tensor]:
        lesson, each, is_warm = self._lesson, self._each, epoch >= WARM_UP
        self._network.masker.requires_grad_(is_warm)
        self._network.offset.requires_grad_(is_warm)
        for _ in range(-(-lesson.graphs.num_items // (each * len(self._members)))):
            drawn = [lesson.rng.choice(m, min(each, len(m)), replace=False) for m in self._members]
            yield self._loss(*lesson.batch(np.concatenate(drawn)), is_warm)

    @torch.no_grad()
    def held_out_weights(self, graphs: GraphTensors, labels: Tensor) -> Tensor:
        """Unweighted, held-out graphs would choose the epoch that best takes the shortcut."""
        rest = _rest(graphs, self._network.edge_logits(graphs))
        return propensity_weights(self.variant.log_chances(rest, labels).exp(), LEAST_PROPENSITY)

    def _loss(self, graphs: GraphTensors, labels: Tensor, is_warm: bool) -> Tensor:
        logits, say, variant = self._network.edge_logits(graphs), self._say[labels], self.variant
        log_p = variant.log_chances(rest := _rest(graphs, logits), labels)
        weights = propensity_weights(log_p.exp(), LEAST_PROPENSITY if is_warm else 1)
        errors = cross_entropy(self._network.of_masked(graphs, logits)[1], labels, reduction="none")
        loss = (weights * say * errors).mean() / say.mean() + generalised_cross_entropy(log_p)
        if CONTRAST:
            loss += CONTRAST * variance_contrast(variant.view(rest), variant.view(rest), labels)
        return loss + budget_loss(graphs, logits)


def _rest(graphs: GraphTensors, logits: EdgeScore) -> GraphTensors:
    return masked_part(graphs, lambda *ends: -logits(*ends))


class _Variant(nn.Module):
    """The branch that reads what the mask leaves out."""

    def __init__(self, backbone: str, features: int, classes: int) -> None:
        super().__init__()
        self.encoder = BACKBONES[backbone](features, _WIDTH, _WIDTH).eval()
        self.head, self._features = nn.Linear(_WIDTH, classes), features
        self.projection = nn.Sequential(
            nn.Linear(_WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH)
        )

    def log_chances(self, rest: GraphTensors, labels: Tensor) -> Tensor:
        """``[B]``, of the true classes. Only the head learns from them."""
        with torch.no_grad():
            encoded = self.encoder(rest)
        return -cross_entropy(self.head(encoded), labels, reduction="none")

    def view(self, rest: GraphTensors) -> Tensor:
        """Unit vectors of the graphs without a tenth of their edges and columns."""
        x, draws = rest.x, torch.rand(rest.num_nodes, device=self.head.weight.device)
        kept = torch.rand(self._features, device=draws.device) >= _DROPPED
        if isinstance(x, Tensor):
            x = x * kept
        else:
            x = SparseMatrix(x.pattern, x.values * kept[x.pattern.columns])
        # The fraction of the ends' summed draws is uniform too, and the same in both directions.
        adjacency = rest.adjacency.reweighted(
            lambda one, other: -30.0 * ((draws[one] + draws[other]).frac() < _DROPPED)
        )
        return normalize(self.projection(self.encoder(replace(rest, x=x, adjacency=adjacency))))
