"""Gconda and Gconda++ (Zhu et al., 2023): the source's loss plus Ŵ1, by exact transport."""

from collections.abc import Callable

import torch
from torch import Tensor

from regraft.adaptation.methods.base import LabelledSource, Problem, train
from regraft.adaptation.state import Source, Version
from regraft.models.network import Network
from regraft.models.transport import joint_loss, label_loss

ALPHA = 0.01
BETA = 0.1
_STEPS = 200
_BATCH = 256


def candidates(problem: Problem) -> dict[str, Version]:
    """α = 0. Without a sample of the source, replayed memory takes the source loss's place."""
    source = LabelledSource(problem) if problem.source.sample else None

    def loss(network: Network, turn: int) -> Tensor:
        logits = network(problem.graph)
        distance = label_loss(logits[_batch(len(logits))].log_softmax(dim=1), problem.source_shares)
        anchor = source.run(network)[0] if source else problem.replay.answer_loss(network, turn)
        return anchor + BETA * distance

    return {"gconda": _train(problem, loss)}


def joint_candidates(problem: Problem) -> dict[str, Version]:
    source = LabelledSource(problem)

    def loss(network: Network, _turn: int) -> Tensor:
        source_loss, source_hidden = source.run(network)
        hidden, logits = network.hidden_and_logits(problem.graph)
        log_p = logits.log_softmax(dim=1)
        ours, theirs = _batch(len(hidden)), _batch(len(source_hidden))
        distance = joint_loss(
            log_p[ours], hidden[ours], source.labels[theirs], source_hidden[theirs], ALPHA / BETA
        )
        return source_loss + BETA * distance

    return {"gconda++": _train(problem, loss)}


def lacks_sample(source: Source) -> str | None:
    if source.sample:
        return None
    return (
        "a sample of the source, but the model was fitted with --no-source-sample; "
        "use another method, or fit again"
    )


def _batch(count: int) -> Tensor:
    return torch.randperm(count)[:_BATCH]


def _train(problem: Problem, loss: Callable[[Network, int], Tensor]) -> Version:
    weights = train(
        problem.current.network, loss, steps=_STEPS, learning_rate=1e-2, weight_decay=5e-3
    )
    return problem.version_with(weights)
