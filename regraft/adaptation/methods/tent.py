"""Tent (Wang et al., ICLR 2021): less entropy, by scaling and shifting hidden channels only.

Tent trains the affine part of normalisation layers. The backbones have none, so it gets one
scale and shift per channel of the first layer, which are then folded into that layer's weights.
"""

import torch
from torch import Tensor
from torch.func import functional_call

from regraft.adaptation.methods.base import Task
from regraft.adaptation.state import Version
from regraft.models.losses import mean_entropy

_STEPS = 10
_LEARNING_RATE = 1e-3


def candidates(task: Task) -> dict[str, Version]:
    network = task.current.network.eval()
    start = network.state_dict()
    scale = torch.ones_like(start["first.bias"], requires_grad=True)
    shift = torch.zeros_like(scale, requires_grad=True)

    def modulated() -> dict[str, Tensor]:
        matrices = [name for name in start if name.startswith("first.") and name.endswith("weight")]
        scaled = {name: start[name] * scale for name in matrices}
        return start | scaled | {"first.bias": start["first.bias"] * scale + shift}

    optimiser = torch.optim.Adam([scale, shift], _LEARNING_RATE)
    for _ in range(_STEPS):
        optimiser.zero_grad()
        mean_entropy(functional_call(network, modulated(), (task.graph,))).backward()
        optimiser.step()
    weights = {name: w.detach().to("cpu", copy=True) for name, w in modulated().items()}
    return {"tent": task.version_with(weights)}
