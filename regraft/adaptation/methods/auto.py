"""The default method: Gconda's transport, plus GCAL's information loss and replay.

`corrected` transports the predictions to the estimated class shares, and leaves the weights alone.
`halfway` goes half as far from the model's own shares. Gain and harm are about quadratic in that
move, so it keeps three quarters of the gain if the estimate is right, for a quarter of the harm.
`retrained` also trains the weights, on pseudo-labels from that transport. Its loss is taken after
the correction, so that the shared weights need not take this domain's class shares on.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from regraft.adaptation.methods.base import LabelledSource, Problem, train
from regraft.adaptation.state import Version
from regraft.corrections.class_shares import metric_offsets
from regraft.corrections.profiles import Correction
from regraft.models.backbones.appnp import propagate, teleport_for
from regraft.models.losses import information_loss
from regraft.models.network import Network, Weights
from regraft.models.transport import soft_pseudo_labels
from regraft.tasks.classification import centred

_STEPS = 40
_LEARNING_RATE = 6e-3
_REPLAY_WEIGHT = 2.0  # for each memory, up to three, since they are replayed in turn
_SOURCE_WEIGHT = 0.4
_RELABEL_EVERY = 10
_WEIGHT_DECAY = 5e-3
_REGULARISATION = 0.75  # of the transport, so that wrong pseudo-labels stay soft


def candidates(problem: Problem) -> dict[str, Version]:
    mix = problem.assessment.posterior.mixes.mean
    correction = _transported(problem, mix)
    found = {"corrected": problem.version_with(problem.version.weights, correction)}
    if not problem.assessment.mix_is_given:
        between = _transported(problem, (mix + problem.assessment.answered_mix) / 2)
        found["halfway"] = problem.version_with(problem.version.weights, between)
    if problem.trains:
        found["retrained"] = problem.version_with(_retrained(problem, correction, mix), correction)
    return found


def _transported(problem: Problem, mix: np.ndarray) -> Correction:
    """The assessed correction of features and edges, moved on to these class shares."""
    assessment, current = problem.assessment, problem.current
    correction, posterior = assessment.correction, assessment.posterior
    if current.fitted_network:  # the calibration is the fitted model's, and training sharpens
        fitted, own = (
            max(np.abs(centred(one.uncorrected(assessment.estimator.repaired))).mean(), 1e-12)
            for one in (current.fitted, current)
        )
        correction = replace(correction, rescoring=correction.rescoring.sharpened(fitted / own))
    scores = correction.scores(current, assessment.graph)[posterior.rows]
    rescoring = correction.rescoring.transported(scores, mix, problem.source.metric)
    return replace(correction, rescoring=rescoring)


def _retrained(problem: Problem, correction: Correction, mix: np.ndarray) -> Weights:
    summary, current = problem.source.calibration.summary, problem.current
    graph = current.tensors(correction.repair.scaled(problem.training))
    factors, offsets = correction.rescoring.terms(problem.training)
    factor, offset, shares = (
        torch.tensor(array, dtype=torch.float32, device=current.device)
        for array in (factors, offsets + metric_offsets(summary.metric, mix), mix)
    )
    source = LabelledSource(problem) if problem.source.sample else None
    replay_weight = _REPLAY_WEIGHT * min(len(problem.version.memory), 3)
    pseudo_labels, among_items = torch.empty(0), problem.among_items

    def loss(network: Network, turn: int) -> Tensor:
        nonlocal pseudo_labels
        if turn % _RELABEL_EVERY == 0:
            # Gconda: transport the predictions, smoothed over the graph, to the class shares.
            p = (factor * network.evaluate(graph) + offset).softmax(dim=1)
            if current.task.items_are_nodes:
                p = propagate(p, among_items, teleport_for(summary.edge_kappa))
            log_p = p.clamp_min(1e-30).log().cpu().numpy()
            pseudo_labels = p.new_tensor(soft_pseudo_labels(log_p, mix, _REGULARISATION))
        scores = factor * network.train()(graph) + offset
        # GCAL: be confident and keep to those shares, and replay the memory.
        here = current.task.loss(scores, pseudo_labels) + information_loss(scores, mix=shares)
        on_source = source.run(network)[0] if source else 0
        replayed = problem.replay.answer_loss(network, turn)
        return here / 2 + _SOURCE_WEIGHT * on_source + replay_weight * replayed

    # Without the source's loss, decay would wipe out whatever this domain does not use.
    decay = _WEIGHT_DECAY if source else 0
    return train(
        current.network, loss, steps=_STEPS, learning_rate=_LEARNING_RATE, weight_decay=decay
    )
