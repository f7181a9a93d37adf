"""The moving average of a network's weights."""

import copy

import torch

from regraft.models.network import Network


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
