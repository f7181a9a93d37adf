"""The three losses that train GCAL's memory generator."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

EDGE_PRIOR = 0.1


def gradient_distance(memory: Sequence[Tensor], real: Sequence[Tensor]) -> Tensor:
    """L_MGL: the sum of 1 - cosine, one term per input feature of each ``[in, out]`` gradient."""
    cosines = [
        (one * other).sum(dim=1) / (one.norm(dim=1) * other.norm(dim=1) + 1e-6)
        for one, other in zip(memory, real, strict=True)
    ]
    return (1 - torch.cat(cosines)).sum()


def feature_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """L_Reg's first part: each latent feature's KL divergence from a standard normal."""
    return 0.5 * (mean.square() + log_variance.exp() - log_variance - 1)


def edge_divergence(edge_logits: Tensor) -> Tensor:
    """L_Reg's second part: each pair's KL divergence from an edge with chance EDGE_PRIOR."""
    present, absent = logsigmoid(edge_logits), logsigmoid(-edge_logits)
    return present.exp() * (present - math.log(EDGE_PRIOR)) + absent.exp() * (
        absent - math.log(1 - EDGE_PRIOR)
    )


def embedding_distance(memory_hidden: Tensor, real_mean: Tensor) -> Tensor:
    """L_Gen: the mean squared difference between the mean hidden vectors.

    The paper compares sums, which would penalise a perfect memory for being small.
    """
    return (memory_hidden.mean(dim=0) - real_mean).square().mean()
