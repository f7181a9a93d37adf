"""Training on a domain's own predictions, aimed at a given class mix.

The loss is half Gconda's transport, as pseudo-labels to be met from half of the features, and half
GCAL's information loss. It is taken after the domain's correction, so that the shared weights need
not take the mix on. The source's sample and the replayed memory hold them to what came before.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from regraft.adaptation.methods.base import Task, train
from regraft.adaptation.methods.labelled_source import LabelledSource
from regraft.diagnostics.scores import TILTS
from regraft.models.backbones.appnp import propagate, teleport_for
from regraft.models.backbones.base import drop_half
from regraft.models.corrections import Correction
from regraft.models.losses import information_loss
from regraft.models.network import Network, Weights
from regraft.models.sparse import SparseMatrix
from regraft.models.tensors import GraphTensors
from regraft.models.transport import soft_pseudo_labels

_STEPS = 40
_LEARNING_RATE = 6e-3
_MOMENTUM = 0.8
_REPLAY_WEIGHT = 2.0  # for each memory, up to three, since they are replayed in turn
_SOURCE_WEIGHT = 0.4
_RELABEL_EVERY = 10
_WEIGHT_DECAY = 5e-3
# Of the transport. From many sparse counts a network can learn wrong labels by heart, so those
# labels are left softer.
_REGULARISATION_FOR_COUNTS = 0.75
_REGULARISATION = 0.4


def self_train(task: Task, correction: Correction, mix: np.ndarray) -> Weights:
    loss = _Loss(task, correction, mix)
    # Without the source's loss, decay would wipe out whatever this domain does not use.
    decay = _WEIGHT_DECAY if task.source.sample else 0
    return train(
        task.current.network,
        loss,
        steps=_STEPS,
        learning_rate=_LEARNING_RATE,
        weight_decay=decay,
        momentum=_MOMENTUM,
    )


class _Loss:
    def __init__(self, task: Task, correction: Correction, mix: np.ndarray) -> None:
        summary, device = task.source.calibration.summary, task.current.device
        self._replay, self._mix, self._teleport = task.replay, mix, teleport_for(summary.edge_kappa)
        counts = task.source.calibration.feature_means.mostly_counts
        self._regularisation = _REGULARISATION_FOR_COUNTS if counts else _REGULARISATION
        self._source = LabelledSource(task) if task.source.sample else None
        self._replay_weight = _REPLAY_WEIGHT * min(len(task.version.memory), 3)
        self._graph = task.current.tensors(correction.repair.scaled(task.training))
        factors, offsets = correction.rescoring.terms(task.training)
        offsets += TILTS[summary.metric] * np.log(np.where(mix > 0, mix, 1))
        self._factors, self._offsets, self._shares = (
            torch.tensor(array, dtype=torch.float32, device=device)
            for array in (factors, offsets, mix)
        )

    def __call__(self, network: Network, turn: int) -> Tensor:
        if turn % _RELABEL_EVERY == 0:
            self._labels = self._pseudo_labels(network)
        scores = self._rescored(network.train()(_half_of_the_features(self._graph)))
        here = cross_entropy(scores, self._labels) + information_loss(scores, mix=self._shares)
        source = self._source.run(network)[0] if self._source else 0
        replay = self._replay.answer_loss(network, turn)
        return here / 2 + _SOURCE_WEIGHT * source + self._replay_weight * replay

    def _rescored(self, scores: Tensor) -> Tensor:
        return self._factors * scores + self._offsets

    def _pseudo_labels(self, network: Network) -> Tensor:
        """Its predictions, smoothed over the graph and transported to the mix."""
        p = self._rescored(network.log_probabilities(self._graph)).softmax(dim=1)
        smooth = p if self._graph.pooling else propagate(p, self._graph.adjacency, self._teleport)
        log_p = smooth.clamp_min(1e-30).log().cpu().numpy()
        return p.new_tensor(soft_pseudo_labels(log_p, self._mix, self._regularisation))


def _half_of_the_features(graph: GraphTensors) -> GraphTensors:
    if isinstance(x := graph.x, Tensor):
        return replace(graph, x=drop_half(x))
    return replace(graph, x=SparseMatrix(x.pattern, drop_half(x.values)))
