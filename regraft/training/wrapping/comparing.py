"""The module's own answers on the source, which its bundle must give too."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from regraft.errors import InvalidInputError, NumericalError
from regraft.graphs.graph import Graph
from regraft.models.classifier import Classifier
from regraft.models.wrapped.interface import Interface
from regraft.training.wrapping.observing import evaluating, observe
from regraft.training.wrapping.rebuilding import HOW


class OwnAnswers:
    def __init__(self, module: nn.Module, interface: Interface, graph: Graph) -> None:
        """``graph`` lists every edge that the module gets."""
        self._module, self._interface, self._graph = module, interface, graph
        self.observed = observe(module, interface, graph)
        expected = self.observed.probabilities
        self.labels, self.num_classes = expected.argmax(1).numpy(), expected.shape[1]
        # Sums come out in another order, and a bundle's weights are always float32.
        self._tolerance = 20 * torch.finfo(next(module.parameters()).dtype).eps

    def require_repeatable(self) -> None:
        again = observe(self._module, self._interface, self._graph, seed=1)
        if self.observed.differing(again.probabilities):
            raise InvalidInputError(
                "module: it answers differently each time, even in evaluation mode; a call of "
                "F.dropout needs training=self.training, and under to_hetero must be an nn.Dropout"
            )

    def require_of(self, rebuilt: Classifier, conformed: Graph) -> None:
        graph = conformed.unmasked()
        served = torch.tensor(rebuilt.log_probabilities(graph)).exp()
        if rows := self.observed.differing(served, self._tolerance):
            raise InvalidInputError(
                f"module: built again and given its weights, it answers differently on {rows} "
                f"{graph.unit}s, so it has a setting that was not found; {HOW}"
            )
        try:
            rebuilt.log_probabilities(graph.subgraph(np.arange(2)).without_edges())
        except NumericalError as fault:
            message = f"module: it must take graphs of any size, but {fault}"
            raise InvalidInputError(message) from None

    def data_warnings(self, data: Any) -> list[str]:
        """Whether it answers differently on the user's own object, which may hold more."""
        if not (self._interface.takes_data and hasattr(data, "to_dict")):
            return []
        try:
            with torch.no_grad(), evaluating(self._module):
                returned = self._module(data.clone().to(self.observed.call.x.device))
            own = replace(self.observed, returned=returned).probabilities
        except Exception:  # then it was trained on something else that was made of this object
            return []
        if not (rows := self.observed.differing(own, self._tolerance)):
            return []
        return [
            f"the module answers differently on {rows} {self._graph.unit}s of the source as you "
            f"gave it; it gets only {', '.join(sorted(self._interface.reads))}, with the edges "
            "sorted, so it reads some other attribute, or the edges' order"
        ]

    def edge_warnings(self, as_listed: Graph, are_merged: bool) -> list[str]:
        """Whether the module answers differently on the very edges that it was trained on."""
        if as_listed.num_edges == (given := self._graph.num_edges):
            return []
        listed = observe(self._module, self._interface, as_listed)
        if not (rows := self.observed.differing(listed.probabilities, self._tolerance)):
            return []
        merging = "repeats are merged, self-loops stay only if every node has one, and "
        return [
            f"the module gets {given} edges for the {as_listed.num_edges} listed, which changes "
            f"its answers on {rows} {as_listed.unit}s: {merging * are_merged}an undirected edge "
            "goes both ways"
        ]
