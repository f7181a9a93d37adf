"""GCAL (Qiao et al., ICML 2025): confident, varied predictions on the domain and the memories."""

from torch import Tensor

from regraft.adaptation.methods.base import Problem, train
from regraft.adaptation.state import Version
from regraft.models.losses import information_loss
from regraft.models.network import Network

# The authors' code has this, and their paper 1. With 1, a weak model slides towards one class.
_DIVERSITY = 5.0


def candidates(problem: Problem) -> dict[str, Version]:
    def loss(network: Network, _turn: int) -> Tensor:
        on_domain = information_loss(network(problem.graph), _DIVERSITY)
        return on_domain + problem.replay.information_loss(network, _DIVERSITY)

    weights = train(
        problem.current.network, loss, steps=10, learning_rate=1e-3, weight_decay=5e-4, momentum=0.9
    )
    return {"gcal": problem.version_with(weights)}
