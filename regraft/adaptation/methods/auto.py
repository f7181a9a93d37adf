"""The default: one candidate for each guess at the domain's class mix, all with memory replay."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from regraft.adaptation.methods.base import Task, train
from regraft.diagnostics.class_mix.guesses import distance
from regraft.models.backbones.appnp import propagate, teleport_for
from regraft.models.backbones.base import Backbone, Weights
from regraft.models.losses import information_loss
from regraft.models.transport import soft_pseudo_labels

_STEPS = 30
_LEARNING_RATE = 3e-3
_MOMENTUM = 0.9
_RELABEL_EVERY = 10
_REGULARISATION = 0.5
_SAME_MIX = 0.02  # in total variation


def candidates(task: Task) -> dict[str, Weights]:
    predicted = task.current.network.log_probabilities(task.graph).exp().mean(dim=0).cpu().numpy()
    guesses = {"source mix": task.source_shares, "estimated mix": task.mixes.mean(axis=0)}
    if distance(*guesses.values()) < _SAME_MIX:
        del guesses["estimated mix"]
    losses: dict[str, Callable[[Backbone, int], Tensor]] = {
        "even mix": lambda network, _turn: information_loss(network(task.graph)),
        "predicted mix": _SelfTraining(task, predicted),
        **{name: _SelfTraining(task, shares) for name, shares in guesses.items()},
    }
    return {name: _train_with_replay(task, loss) for name, loss in losses.items()}


class _SelfTraining:
    """Learns its own predictions, smoothed over the graph and transported to given class shares."""

    def __init__(self, task: Task, class_shares: np.ndarray) -> None:
        self._graph, self._class_shares = task.graph, class_shares
        self._teleport = teleport_for(task.source.calibration.summary.edge_kappa)
        self._labels = torch.empty(0)

    def __call__(self, network: Backbone, turn: int) -> Tensor:
        if turn % _RELABEL_EVERY == 0:
            p = network.log_probabilities(self._graph).exp()
            smooth = propagate(p, self._graph.adjacency, self._teleport)
            log_p = (smooth / smooth.sum(dim=1, keepdim=True)).log().cpu().numpy()
            self._labels = p.new_tensor(
                soft_pseudo_labels(log_p, self._class_shares, _REGULARISATION)
            )
        return cross_entropy(network.train()(self._graph), self._labels)


def _train_with_replay(task: Task, loss: Callable[[Backbone, int], Tensor]) -> Weights:
    return train(
        task.current.network,
        lambda network, turn: loss(network, turn) + task.replay.answer_loss(network, turn),
        steps=_STEPS,
        learning_rate=_LEARNING_RATE,
        momentum=_MOMENTUM,
    )
