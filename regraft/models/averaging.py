"""Averages of weights."""

import copy
from collections.abc import Sequence

import torch

from regraft.models.network import Network, Weights


class MovingAverage:
    """``average ← momentum · average + (1 - momentum) · weights``, from the starting weights on.

    Torch's ``AveragedModel`` forgets the starting weights at its first update.
    """

    def __init__(self, start: Network, momentum: float) -> None:
        self.network, self._momentum = copy.deepcopy(start), momentum

    @torch.no_grad()
    def update(self, network: Network) -> None:
        for average, value in zip(self.network.parameters(), network.parameters(), strict=True):
            average.lerp_(value, 1 - self._momentum)


def mean_weights(many: Sequence[Weights]) -> Weights:
    return {name: torch.stack([weights[name] for weights in many]).mean(dim=0) for name in many[0]}
