"""Tent (Wang et al., ICLR 2021): less entropy, by scaling and shifting hidden channels only.

Tent trains the affine part of normalisation layers, under the domain's own statistics. Where a
backbone has none, it gets one scale and shift per channel of each first layer, which are
then folded into that layer's weights.
"""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.func import functional_call

from regraft.adaptation.methods.base import Problem
from regraft.adaptation.state import Source, Version
from regraft.models.devices import CPU
from regraft.models.losses import mean_entropy
from regraft.models.network import Network, Weights
from regraft.models.tensors import GraphTensors
from regraft.models.wrapped.network import running_norms

_STEPS = 10
_LEARNING_RATE = 1e-3


def candidates(problem: Problem) -> dict[str, Version]:
    network = copy.deepcopy(problem.current.network).eval()
    if _affine(network):
        return {"tent": problem.version_with(_renormalised(network, problem.graph))}
    return {"tent": problem.version_with(_modulated(network, problem.graph))}


def lacks_normalisation(source: Source) -> str | None:
    if source.architecture.module is None or _affine(source.fitted(CPU).network):
        return None
    return "a normalisation layer with weights, and the wrapped module has none; use another method"


def _renormalised(network: Network, graph: GraphTensors) -> Weights:
    for layer in running_norms(network):
        layer.train().momentum = 1.0  # each pass leaves its own statistics behind
    _lower_entropy(_affine(network), lambda: network(graph))
    with torch.no_grad():
        network(graph)
    return network.weights()


def _modulated(network: Network, graph: GraphTensors) -> Weights:
    start = network.state_dict()
    trained = [name for name, value in network.named_parameters() if value.requires_grad]
    layers = [name.removesuffix("bias") for name in trained if name.endswith("first.bias")]
    scales = torch.stack([torch.ones_like(start[f"{at}bias"]) for at in layers]).requires_grad_()
    shifts = torch.zeros_like(scales, requires_grad=True)

    def modulated() -> dict[str, Tensor]:
        changed = dict(start)
        for layer, scale, shift in zip(layers, scales, shifts, strict=True):
            matrices = (n for n in trained if n.startswith(layer) and n.endswith("weight"))
            changed |= {name: start[name] * scale for name in matrices}
            changed[f"{layer}bias"] = start[f"{layer}bias"] * scale + shift
        return changed

    _lower_entropy([scales, shifts], lambda: functional_call(network, modulated(), (graph,)))
    return {name: w.detach().to("cpu", copy=True) for name, w in modulated().items()}


def _affine(network: nn.Module) -> list[Tensor]:
    """PyG's normalisation layers share no base class with torch's, only a way of naming."""
    layers = (layer for layer in network.modules() if "Norm" in type(layer).__name__)
    return [p for layer in layers for p in layer.parameters(recurse=False) if p.requires_grad]


def _lower_entropy(parameters: list[Tensor], logits: Callable[[], Tensor]) -> None:
    optimiser = torch.optim.Adam(parameters, _LEARNING_RATE)
    for _ in range(_STEPS):
        optimiser.zero_grad()
        mean_entropy(logits()).backward(inputs=parameters)
        optimiser.step()
