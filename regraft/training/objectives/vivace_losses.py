"""The terms of the VIVACE-style objective."""

from dataclasses import replace

import torch
from torch import Tensor

from regraft.models.composites.invariant import BUDGET
from regraft.models.learnable_adjacency import EdgeScore
from regraft.models.tensors import GraphTensors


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
