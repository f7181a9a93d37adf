"""What an objective is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from regraft.graphs.graph import NO_LABEL, Graph
from regraft.models.classifier import Classifier
from regraft.models.tensors import GraphTensors
from regraft.schemas import Classified
from regraft.training.objectives.batches import Course, SetLesson

# Of the classifier's network in training mode, at an epoch counted from 0.
Loss: TypeAlias = Callable[[int], Tensor]
_ALL = slice(None)


@dataclass(frozen=True, eq=False)
class Lesson:
    """All that an objective knows of the source. Only training nodes have labels in it."""

    classifier: Classifier
    graph: Graph  # scaled, without labels, and with held-out nodes' features set to zero
    labels: np.ndarray  # [N] of the training nodes, and NO_LABEL elsewhere
    environments: np.ndarray  # [N] from 0, and NO_LABEL for a node that has none
    class_weights: Tensor  # [C]
    rng: np.random.Generator
    warn: Callable[[str], None]

    @cached_property
    def tensors(self) -> GraphTensors:
        return self.classifier.tensors(self.graph)

    @cached_property
    def targets(self) -> Tensor:
        return self.on_device(self.labels)

    def on_device(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.classifier.device)

    def cross_entropy(self, logits: Tensor, rows: Tensor | slice = _ALL) -> Tensor:
        """``rows`` are the source's nodes that the logits are of."""
        return cross_entropy(logits, self.targets[rows], self.class_weights, ignore_index=NO_LABEL)


@dataclass(frozen=True)
class Objective:
    for_nodes: Callable[[Lesson], Loss] | None = None
    for_graphs: Callable[[SetLesson], Course] | None = None
    weight_decay: float = 5e-3  # for nodes

    def suits(self, task: Classified) -> bool:
        return (self.for_nodes if task == "nodes" else self.for_graphs) is not None
