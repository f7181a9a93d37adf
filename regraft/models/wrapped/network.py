"""A user's module behind the interface of our networks."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, Self
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _NormBase

from regraft.errors import InvalidBundleError, NumericalError
from regraft.models.devices import is_out_of_memory
from regraft.models.network import Network, Weights
from regraft.models.sparse import SparseMatrix
from regraft.models.tensors import GraphTensors
from regraft.models.wrapped.blueprint import Blueprint, Output, call
from regraft.models.wrapped.stock import STOCK

_PREFIX = "module."
# Beside the networks, since a lock cannot be copied with them.
_locks: WeakKeyDictionary[Network, threading.Lock] = WeakKeyDictionary()


class Wrapped(Network):
    """The rest of regraft works on scaled features, so this undoes the scaling for the module."""

    centre: Tensor
    scale: Tensor

    def __init__(self, blueprint: Blueprint, features: int, width: int, weights: Weights) -> None:
        """Takes ``weights`` as its own. The module reads ``features`` of the ``width`` columns."""
        super().__init__()
        self.blueprint, self.module = blueprint, blueprint.build()
        self._features = features
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        try:
            self.load_state_dict(weights, assign=blueprint.builder in STOCK)
        except RuntimeError as fault:
            cause = " ".join(str(fault).split()[6:]).replace(_PREFIX, "")
            raise InvalidBundleError(
                f"the weights do not fit what {blueprint.builder} builds: {cause:.300}"
            ) from None

    def train(self, mode: bool = True) -> Self:
        """Dropout alone. Statistics gathered on noised and replayed graphs would suit no domain."""
        super().train(mode)
        for layer in running_norms(self):
            layer.eval()
        return self

    def forward(self, graph: GraphTensors) -> Tensor:
        return graph.of_items(as_logits(self.output(graph), self.blueprint.output))

    def output(self, graph: GraphTensors) -> Any:
        x = (
            self._unscaled(graph.x)[:, : self._features]
            if graph.as_sent is None
            else dense_copy(graph.as_sent)
        )
        edge_index, weights = graph.adjacency.edge_list(self.blueprint.self_loops)
        extra = {"edge_weight": weights} if self.blueprint.takes_weights else {}
        try:
            return call(self.module, self.blueprint.takes_data, x, edge_index, **extra)
        except Exception as fault:
            if is_out_of_memory(fault):
                raise
            raise NumericalError(
                f"{self.blueprint.builder} failed on a graph of {len(x)} nodes and "
                f"{edge_index.shape[1]} edges: {fault!r:.300}"
            ) from fault

    def hidden_and_logits(self, graph: GraphTensors) -> tuple[Tensor, Tensor]:
        """The last layer is the last to run that has a matrix and reads one row per node."""
        entering: list[Tensor] = []

        def note(_layer: nn.Module, inputs: tuple[Any, ...]) -> None:
            first = inputs[0] if inputs else None
            if isinstance(first, Tensor) and first.shape[:-1] == (graph.num_nodes,):
                entering[:] = [first]

        with ExitStack() as hooks:
            for layer in self.modules():
                if any(weight.ndim == 2 for weight in layer.parameters(recurse=False)):
                    hooks.enter_context(layer.register_forward_pre_hook(note))
            logits = self(graph)
        return graph.of_items(entering[0]) if entering else logits, logits

    def evaluate(self, graph: GraphTensors) -> Tensor:
        """One graph at a time, since a module may keep what it is working on in itself."""
        with _locks.setdefault(self, threading.Lock()):
            return super().evaluate(graph)

    def _unscaled(self, x: Tensor | SparseMatrix) -> Tensor:
        if isinstance(x, Tensor):
            return torch.addcmul(self.centre, x, self.scale)
        return dense_copy(x).mul_(self.scale).add_(self.centre)


def running_norms(network: nn.Module) -> Iterator[_NormBase]:
    return (m for m in network.modules() if isinstance(m, _NormBase) and m.track_running_stats)


def dense_copy(x: Tensor | SparseMatrix) -> Tensor:
    return x.clone() if isinstance(x, Tensor) else x.csr.to_dense()


def as_logits(output: Tensor, kind: Output) -> Tensor:
    """One number per node is for the second of two classes."""
    output = output.reshape(len(output), -1).float()
    is_binary = output.shape[1] == 1
    if kind == "scores":
        return torch.cat([torch.zeros_like(output), output], dim=1) if is_binary else output
    shares = torch.cat([1 - output, output], dim=1) if is_binary else output
    return shares.clamp_min(1e-30).log()


def with_scaling(own: Weights, centre: Tensor, scale: Tensor) -> Weights:
    """A module's state as a network's weights."""
    return {"centre": centre, "scale": scale} | {_PREFIX + name: own[name] for name in own}


def module_weights(weights: Weights) -> Weights:
    return {k.removeprefix(_PREFIX): v.clone() for k, v in weights.items() if k.startswith(_PREFIX)}
