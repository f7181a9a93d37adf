"""The default: a correction without training, and self-training on top of it with memory replay."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from regraft.adaptation.corrector import Corrector
from regraft.adaptation.methods.base import Task, train
from regraft.adaptation.state import Version
from regraft.diagnostics.scores import TILTS
from regraft.models.backbones.appnp import propagate, teleport_for
from regraft.models.backbones.base import Backbone, Weights
from regraft.models.corrections import Correction
from regraft.models.losses import information_loss
from regraft.models.transport import soft_pseudo_labels

_STEPS = 30
_LEARNING_RATE = 6e-3
_MOMENTUM = 0.8
_RELABEL_EVERY = 10
_REGULARISATION = 0.5


def candidates(task: Task) -> dict[str, Version]:
    corrector = Corrector(task.reading, task.current)
    mix = corrector.safest_mix(task.served)
    correction = corrector.to_mix(mix)
    found = {"corrected": task.version_with(task.version.weights, correction)}
    if task.training_can_pass:
        found["self-trained"] = task.version_with(_self_train(task, correction, mix), correction)
    return found


def _self_train(task: Task, correction: Correction, mix: np.ndarray) -> Weights:
    loss = _SelfTraining(task, correction, mix)
    return train(
        task.current.network,
        lambda network, turn: loss(network, turn) + task.replay.answer_loss(network, turn),
        steps=_STEPS,
        learning_rate=_LEARNING_RATE,
        momentum=_MOMENTUM,
    )


class _SelfTraining:
    """Gconda's transport, as pseudo-labels, and GCAL's loss, both aimed at the given class mix.

    The network is trained through the correction, so its weights need not take the mix on.
    """

    def __init__(self, task: Task, correction: Correction, mix: np.ndarray) -> None:
        summary, device = task.source.calibration.summary, task.current.device
        self._graph = task.current.tensors(replace(task.visible, x=task.reading.repaired.x))
        factors, offsets = correction.rescoring.terms(task.visible)
        offsets += TILTS[summary.metric] * np.log(np.where(mix > 0, mix, 1))
        self._factors, self._offsets, self._shares = (
            torch.tensor(array, dtype=torch.float32, device=device)
            for array in (factors, offsets, mix)
        )
        self._mix, self._teleport = mix, teleport_for(summary.edge_kappa)
        self._labels = torch.empty(0)

    def __call__(self, network: Backbone, turn: int) -> Tensor:
        if turn % _RELABEL_EVERY == 0:
            self._labels = self._pseudo_labels(network)
        scores = self._factors * network.train()(self._graph) + self._offsets
        return (
            cross_entropy(scores, self._labels) + information_loss(scores, mix=self._shares)
        ) / 2

    def _pseudo_labels(self, network: Backbone) -> Tensor:
        """Its predictions, smoothed over the graph and transported to the mix."""
        p = (self._factors * network.log_probabilities(self._graph) + self._offsets).softmax(dim=1)
        smooth = propagate(p, self._graph.adjacency, self._teleport).clamp_min(1e-30)
        log_p = smooth.log().cpu().numpy()
        return p.new_tensor(soft_pseudo_labels(log_p, self._mix, _REGULARISATION))
