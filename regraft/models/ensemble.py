"""The experts that answer together once labels have come, and how their answers are pooled."""

import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from regraft.models.learners import Learners

# The experts that need no labels. The learners follow them.
UNTAUGHT = ("fitted", "unlabelled")
_WIDEST_GAP = 8.0


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A logarithmic opinion pool: its logits are the weighted sum of the experts' opinions."""

    learners: Learners
    weights: np.ndarray  # [K] float64, not negative

    @property
    def names(self) -> tuple[str, ...]:
        return UNTAUGHT + tuple(kind.name for kind in self.learners.KINDS)

    def on(self, device: torch.device) -> Self:
        return type(self)(copy.deepcopy(self.learners).to(device), self.weights)

    def pool(self, opinions: Tensor) -> Tensor:
        """``[N, C]`` log-probabilities, from the opinions of the experts that have a weight."""
        weights = opinions.new_tensor(self.weights[self.weights > 0])
        return torch.tensordot(weights, opinions.mT, 1).log_softmax(dim=0).T.contiguous()


def as_opinions(logits: Tensor) -> Tensor:
    """The gaps to the best class, eased towards a limit so that no expert is sure beyond appeal."""
    by_class = logits.mT.contiguous()  # torch is many times slower along a short last axis
    gaps = by_class - by_class.amax(dim=-2, keepdim=True)
    return gaps.div_(_WIDEST_GAP).tanh_().mul_(_WIDEST_GAP).mT
