"""Three plain recipes after the published losses, with no gate and no memory.

Picking the best of them with labels is part of what `auto` is measured against.
"""

from collections.abc import Callable

import numpy as np
from torch import Tensor
from torch.nn.functional import cross_entropy

from regraft.adaptation.methods.base import train
from regraft.adaptation.state import Source, Version
from regraft.graphs.graph import Graph
from regraft.models.backbones.appnp import propagate
from regraft.models.devices import CPU, seeded
from regraft.models.losses import information_loss
from regraft.models.network import Network
from regraft.models.tensors import GraphTensors
from regraft.models.transport import soft_pseudo_labels

Loss = Callable[[Network, int], Tensor]


def recipe_versions(source: Source, graph: Graph, seed: int) -> dict[str, Version]:
    fitted = source.fitted(CPU)
    tensors = fitted.prepare(graph)
    own = fitted.network.evaluate(tensors).softmax(dim=1).mean(dim=0).numpy()
    losses: dict[str, Loss] = {
        "info-max": lambda network, _: information_loss(network(tensors)),
        "transport to the source's mix": _transport(tensors, source.calibration.summary.shares),
        "transport to its own mix": _transport(tensors, own),
    }
    with seeded(seed, CPU):
        return {
            name: Version(train(fitted.network, loss, steps=40, learning_rate=2e-3), memory=())
            for name, loss in losses.items()
        }


def _transport(graph: GraphTensors, mix: np.ndarray) -> Loss:
    labels: list[Tensor] = []

    def loss(network: Network, turn: int) -> Tensor:
        if turn % 10 == 0:
            p = propagate(network.evaluate(graph).softmax(dim=1), graph.adjacency, teleport=0.1)
            log_p = p.clamp_min(1e-30).log().numpy()
            labels.append(p.new_tensor(soft_pseudo_labels(log_p, mix, regularisation=0.5)))
        return cross_entropy(network.train()(graph), labels[-1])

    return loss
