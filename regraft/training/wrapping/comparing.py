"""The module's own answers on the source, which its bundle must give too."""

import numpy as np
import torch
from torch import Tensor, nn

from regraft.errors import InvalidInputError, NumericalError
from regraft.graphs.graph import Graph
from regraft.models.classifier import Classifier
from regraft.models.devices import CPU
from regraft.models.tensors import GraphTensors
from regraft.models.wrapped.network import dense_copy
from regraft.training.wrapping.observing import observe
from regraft.training.wrapping.rebuilding import HOW

_LEAST_TOLERANCE = 1e-3


class OwnAnswers:
    def __init__(self, module: nn.Module, graph: Graph, directed: bool, self_loops: bool) -> None:
        """``graph`` has its edges simplified."""
        tensors = GraphTensors.of(graph, directed, CPU)
        self._module, self._graph, self._x = module, graph, dense_copy(tensors.x)
        self._edges, self._weights = tensors.adjacency.edge_list(self_loops)
        self.observed = observe(module, self._x, self._edges, self._weights)
        self._expected = self.observed.probabilities
        self.labels, self.num_classes = self._expected.argmax(1).numpy(), self._expected.shape[1]
        # Sums come out in another order, and a bundle's weights are always float32.
        rounding = 20 * torch.finfo(next(module.parameters()).dtype).eps
        self._tolerance = max(_LEAST_TOLERANCE, rounding)

    def require_repeatable(self) -> None:
        again = observe(self._module, self._x, self._edges, self._weights, seed=1)
        if self._differing(again.probabilities, _LEAST_TOLERANCE):
            raise InvalidInputError(
                "module: it answers differently each time, even in evaluation mode; "
                "a call of F.dropout needs training=self.training"
            )

    def require_of(self, rebuilt: Classifier) -> None:
        served = torch.tensor(rebuilt.log_probabilities(self._graph)).exp()
        if nodes := self._differing(served, self._tolerance):
            raise InvalidInputError(
                f"module: built again and given its weights, it answers differently on {nodes} "
                f"nodes, so it has a setting that was not found; {HOW}"
            )
        try:
            rebuilt.log_probabilities(self._graph.subgraph(np.arange(2)).without_edges())
        except NumericalError as fault:
            message = f"module: it must take graphs of any size, but {fault}"
            raise InvalidInputError(message) from None

    def edge_warnings(self, as_listed: Graph) -> list[str]:
        """Whether simplifying the edges that the module was trained on has changed an answer."""
        if as_listed.num_edges == (given := self._edges.shape[1]):
            return []
        weights = None if as_listed.edge_weight is None else torch.tensor(as_listed.edge_weight)
        listed = observe(self._module, self._x, torch.tensor(as_listed.edge_index), weights)
        if not (nodes := self._differing(listed.probabilities, self._tolerance)):
            return []
        return [
            f"the module gets {given} edges for the {as_listed.num_edges} listed, which changes "
            f"its answers on {nodes} nodes: repeats are merged, self-loops stay only if every "
            "node has one, and an undirected edge goes both ways"
        ]

    def _differing(self, probabilities: Tensor, tolerance: float) -> int:
        if probabilities.shape != self._expected.shape:
            return len(probabilities)
        return int(((probabilities - self._expected).abs().amax(dim=1) > tolerance).sum())
