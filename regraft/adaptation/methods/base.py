"""What a method is given, and the training loop that methods share."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from regraft.adaptation.state import Source
from regraft.memory.replay import Replay
from regraft.models.averaging import MovingAverage
from regraft.models.backbones.base import Backbone, Weights
from regraft.models.classifier import Classifier
from regraft.models.tensors import GraphTensors


@dataclass(frozen=True, eq=False)
class Task:
    source: Source
    current: Classifier  # a method trains copies of its network
    graph: GraphTensors  # the domain, without the edges that the gate hides
    replay: Replay
    mixes: np.ndarray  # [M, C] plausible class shares of the domain

    @property
    def source_shares(self) -> np.ndarray:
        return np.array(self.source.calibration.summary.class_shares)


@dataclass(frozen=True)
class Method:
    """``candidates`` trains updates and returns them by name."""

    candidates: Callable[[Task], dict[str, Weights]]
    needs_source_sample: bool = False


def train(
    start: Backbone,
    loss: Callable[[Backbone, int], Tensor],
    *,
    steps: int,
    learning_rate: float,
    weight_decay: float = 0.0,
    momentum: float = 0.0,
) -> Weights:
    """Take Adam steps on a copy of ``start``, and return the moving average of its weights.

    ``loss`` gets the network, with dropout on, and the number of the step.
    """
    network = copy.deepcopy(start)
    average = MovingAverage(network, momentum)
    optimiser = torch.optim.Adam(
        network.parameters(), learning_rate, weight_decay=weight_decay, fused=True
    )
    for turn in range(steps):
        optimiser.zero_grad()
        loss(network.train(), turn).backward()
        optimiser.step()
        average.update(network)
    return average.network.weights()
