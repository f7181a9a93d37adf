"""Methods written outside regraft: a function from a ``Task`` to a trained network."""

import copy
from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor, nn

from regraft.adaptation.methods import base
from regraft.adaptation.methods.base import LabelledSource
from regraft.adaptation.state import Version
from regraft.errors import InvalidInputError
from regraft.models.network import Network


class Task:
    """One domain, as a method sees it: with no labels, and without the edges that the gate hides.

    ``network(task.graph)`` gives ``[N, C]`` logits. A huge domain is cut to a bounded sample.
    """

    def __init__(self, problem: base.Problem) -> None:
        self._problem = problem

    @cached_property
    def network(self) -> nn.Module:
        """A copy of the current version's network, in evaluation mode, for the method to train."""
        return copy.deepcopy(self._problem.current.network).eval()

    @property
    def graph(self) -> object:
        """What a network takes."""
        return self._problem.graph

    @cached_property
    def edge_index(self) -> Tensor:
        """``[2, E]`` rows of the logits. An undirected edge is listed both ways."""
        edges, _ = self._problem.among_items.edge_list(self_loops=False)
        return edges if self._problem.current.task.items_are_nodes else edges[:, :0]

    @property
    def source_shares(self) -> Tensor:
        """``[C]`` class shares of the source."""
        device = self._problem.current.device
        return torch.tensor(self._problem.source_shares, dtype=torch.float32, device=device)

    def replay_loss(self, network: nn.Module, step: int) -> Tensor:
        """Holds the network to its earlier answers on one memory. Steps take them in turn."""
        return torch.as_tensor(self._problem.replay.answer_loss(self._ours(network), step))

    def source_loss(self, network: nn.Module) -> Tensor:
        """Cross-entropy on the bundle's sample of the source, and 0 if it has none."""
        if self._source is None:
            return torch.zeros((), device=self._problem.current.device)
        return self._source.run(self._ours(network))[0]

    def train(
        self, loss: Callable[[nn.Module, int], Tensor], *, steps: int, learning_rate: float
    ) -> nn.Module:
        """Take Adam steps on ``self.network``, with dropout on, and return it."""
        network = self._ours(self.network)
        network.load_state_dict(base.train(network, loss, steps=steps, learning_rate=learning_rate))
        return network

    @cached_property
    def _source(self) -> LabelledSource | None:
        return LabelledSource(self._problem) if self._problem.source.sample else None

    def _ours(self, network: object) -> Network:
        if not isinstance(network, Network):
            raise InvalidInputError(
                f"method: expected task.network or a copy of it, not a {type(network).__name__}"
            )
        return network


MethodFunction = Callable[[Task], nn.Module]


def as_method(name: str, function: MethodFunction) -> base.Method:
    def candidates(problem: base.Problem) -> dict[str, Version]:
        task, before = Task(problem), problem.version.weights
        weights = task._ours(function(task)).weights()
        if _layout(weights) != _layout(before):
            raise InvalidInputError(f"method: {name} changed the network's layers")
        if not all(value.isfinite().all() for value in weights.values()):
            raise InvalidInputError(f"method: {name} made weights that are not finite")
        return {name: problem.version_with(weights)}

    return base.Method(candidates)


def _layout(weights: dict[str, Tensor]) -> dict[str, object]:
    return {name: (value.shape, value.dtype) for name, value in weights.items()}
