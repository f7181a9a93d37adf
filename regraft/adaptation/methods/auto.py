"""The default: one candidate for each guess at the domain's class mix, all with memory replay."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from regraft.adaptation.methods.base import Task, train
from regraft.models.backbones.appnp import propagate
from regraft.models.backbones.base import Backbone, Weights
from regraft.models.losses import information_loss
from regraft.models.transport import soft_pseudo_labels

_STEPS = 40
_LEARNING_RATE = 2e-3
_MOMENTUM = 0.95
_RELABEL_EVERY = 10
_REGULARISATION = 0.5


def candidates(task: Task) -> dict[str, Weights]:
    predicted = task.current.network.log_probabilities(task.graph).exp().mean(dim=0)
    losses: dict[str, Callable[[Backbone, int], Tensor]] = {
        "even mix": lambda network, _turn: information_loss(network(task.graph)),
        "source mix": _SelfTraining(task, predicted.new_tensor(task.source_shares)),
        "predicted mix": _SelfTraining(task, predicted),
    }
    return {name: _train_with_replay(task, loss) for name, loss in losses.items()}


class _SelfTraining:
    """Learns its own predictions, smoothed over the graph and transported to given class shares."""

    def __init__(self, task: Task, class_shares: Tensor) -> None:
        self._graph, self._class_shares = task.graph, class_shares
        self._labels = torch.empty(0)

    def __call__(self, network: Backbone, turn: int) -> Tensor:
        if turn % _RELABEL_EVERY == 0:
            smooth = propagate(network.log_probabilities(self._graph).exp(), self._graph.adjacency)
            log_p = (smooth / smooth.sum(dim=1, keepdim=True)).log()
            self._labels = soft_pseudo_labels(log_p, self._class_shares, _REGULARISATION)
        return cross_entropy(network.train()(self._graph), self._labels)


def _train_with_replay(task: Task, loss: Callable[[Backbone, int], Tensor]) -> Weights:
    return train(
        task.current.network,
        lambda network, turn: loss(network, turn) + task.replay.answer_loss(network, turn),
        steps=_STEPS,
        learning_rate=_LEARNING_RATE,
        momentum=_MOMENTUM,
    )
