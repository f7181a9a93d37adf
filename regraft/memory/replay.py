"""Replaying the pool while a network adapts."""

import torch
from torch import Tensor

from regraft.memory.pool import Pool
from regraft.models.classifier import Classifier
from regraft.models.losses import information_loss
from regraft.models.network import Network


class Replay:
    def __init__(self, classifier: Classifier, pool: Pool) -> None:
        self._task = classifier.task
        self._graphs = [classifier.tensors(memory.graph) for memory in pool]
        self._answers = [torch.tensor(m.log_p, device=classifier.device).exp() for m in pool]

    def information_loss(self, network: Network, diversity: float) -> Tensor | float:
        """GCAL's replay: its loss summed over the memories, each with its own class mix."""
        return sum(information_loss(network(graph), diversity) for graph in self._graphs)

    def answer_loss(self, network: Network, turn: int) -> Tensor | float:
        """Holds one memory, taken in turn, to the answers that it got when it was made."""
        if not self._graphs:
            return 0.0
        at = turn % len(self._graphs)
        return self._task.loss(network(self._graphs[at]), self._answers[at])
