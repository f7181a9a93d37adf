"""What an objective for whole graphs is given, and what it gives back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from regraft.graphs.graph import Graph
from regraft.graphs.sets import chosen_graphs
from regraft.models.classifier import Classifier
from regraft.models.tensors import GraphTensors

BATCH = 64


@dataclass(frozen=True, eq=False)
class SetLesson:
    classifier: Classifier
    graphs: Graph  # scaled: the training graphs alone, with their labels
    class_weights: Tensor  # [C]
    rng: np.random.Generator

    def batch(self, numbers: np.ndarray) -> tuple[GraphTensors, Tensor]:
        chosen = chosen_graphs(self.graphs, numbers)
        return self.classifier.tensors(chosen), torch.tensor(
            chosen.y, device=self.classifier.device
        )


@dataclass(frozen=True, eq=False)
class Course:
    losses: Callable[[int], Iterator[Tensor]]  # one for each mini-batch of the given epoch
    scaffold: nn.Module = field(default_factory=nn.Module)  # trained too, and then thrown away
    warm_up: int = 0  # epochs, after which learning slows down and the best epoch is looked for
    # Of held-out graphs and their labels: how much each counts in choosing the epoch.
    held_out_weights: Callable[[GraphTensors, Tensor], Tensor | float] = lambda *_: 1.0
