"""All that the rest of regraft knows of a task."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor

from regraft.graphs.graph import Graph
from regraft.schemas import Classified
from regraft.tasks.pooling import Pooling


class PredictionTask(ABC):
    """An item is what gets an answer: a node, or a whole graph. N counts items."""

    name: Classified
    usual_backbone: str
    # Whether an item has features and neighbours of its own, as a node does. Any other item is
    # known only by its hidden vector.
    items_are_nodes: bool
    nodes_per_item: int  # the room that a sample needs, where a node takes 1
    metrics: tuple[str, ...]  # the first is the default; `metrics.score` computes them

    @abstractmethod
    def outputs(self, logits: Tensor) -> Tensor:
        """What is served, from a network's ``[N, C]`` logits."""

    @abstractmethod
    def loss(self, logits: Tensor, targets: Tensor, weights: Tensor | None = None) -> Tensor:
        """The mean over the items that have a target. ``weights`` are ``[C]``."""

    @abstractmethod
    def pooling(self, graph: Graph, device: torch.device) -> Pooling | None:
        """How a network gets from a row for each node to a row for each item."""

    @abstractmethod
    def as_nodes(self, graph: Graph, by_item: np.ndarray) -> tuple[Graph, np.ndarray]:
        """The graph as plain nodes, and each node's share of the ``[N]`` values ``by_item``."""

    @abstractmethod
    def select(self, graph: Graph, order: np.ndarray, most_nodes: int) -> Graph:
        """The first items of ``order`` that fit, without ids."""
