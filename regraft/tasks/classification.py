"""Classifying nodes, or whole graphs. The outputs are log-probabilities."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from regraft.graphs.graph import NO_LABEL, Graph
from regraft.graphs.sampling import with_context
from regraft.graphs.sets import first_that_fit
from regraft.tasks.base import PredictionTask
from regraft.tasks.metrics import TILTS
from regraft.tasks.pooling import Pooling


class Classification(PredictionTask):
    metrics = tuple(TILTS)

    def outputs(self, logits: Tensor) -> Tensor:
        return logits.log_softmax(dim=1)

    def loss(self, logits: Tensor, targets: Tensor, weights: Tensor | None = None) -> Tensor:
        """``targets`` are ``[N]`` classes, or ``[N, C]`` probabilities."""
        return cross_entropy(logits, targets, weights, ignore_index=NO_LABEL)


class NodeClassification(Classification):
    name, usual_backbone, items_are_nodes, nodes_per_item = "nodes", "appnp", True, 1

    def pooling(self, graph: Graph, device: torch.device) -> None:
        return None

    def as_nodes(self, graph: Graph, by_item: np.ndarray) -> tuple[Graph, np.ndarray]:
        return graph.classified, by_item

    def select(self, graph: Graph, order: np.ndarray, most_nodes: int) -> Graph:
        return replace(
            graph.subgraph(np.sort(with_context(graph, order, most_nodes))), node_ids=None
        )


class GraphClassification(Classification):
    name, usual_backbone, items_are_nodes, nodes_per_item = "graphs", "gin", False, 8

    def pooling(self, graph: Graph, device: torch.device) -> Pooling:
        return Pooling(torch.tensor(graph.batch, device=device), graph.num_items)

    def as_nodes(self, graph: Graph, by_item: np.ndarray) -> tuple[Graph, np.ndarray]:
        return replace(graph.without_labels(), batch=None, graph_ids=None), by_item[graph.batch]

    def select(self, graph: Graph, order: np.ndarray, most_nodes: int) -> Graph:
        return first_that_fit(graph, order, most_nodes, graph.num_edges)


def centred(scores: np.ndarray) -> np.ndarray:
    """Logits and log-probabilities differ by a constant in each row. This form has none."""
    return scores - scores.mean(axis=1, keepdims=True, dtype=np.float64)
