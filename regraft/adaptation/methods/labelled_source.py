"""The source's own loss, for methods that go on training with it."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from regraft.adaptation.methods.base import Task
from regraft.graphs.graph import NO_LABEL
from regraft.models.network import Network


class LabelledSource:
    """The training nodes of the bundle's sample. Its held-out nodes stay unseen."""

    def __init__(self, task: Task) -> None:
        sample = task.source.sample
        assert sample is not None
        self._graph = task.current.prepare(sample.graph)
        labels = torch.tensor(sample.training_labels, device=task.current.device)
        # Numbers, since a mask would make a GPU wait for the host at every step.
        self._rows = (labels != NO_LABEL).nonzero()[:, 0]
        self.labels = labels[self._rows]

    def run(self, network: Network) -> tuple[Tensor, Tensor]:
        """The loss on those nodes, and their hidden vectors."""
        hidden, logits = network.hidden_and_logits(self._graph)
        return cross_entropy(logits[self._rows], self.labels), hidden[self._rows]
