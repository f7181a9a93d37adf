"""Types, edge features and gaps become complete columns of the nodes.

Estimators, corrections, memories and learners then need to know of nothing but those columns.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from regraft.graphs.features import widened
from regraft.graphs.graph import NO_TYPE, Graph
from regraft.models.encoding.edge_columns import EdgeColumns
from regraft.models.encoding.imputation import Imputer
from regraft.schemas import Inputs


@dataclass(frozen=True, eq=False)
class Encoder:
    inputs: Inputs
    directed: bool
    imputer: Imputer
    edges: EdgeColumns

    @classmethod
    def learn(
        cls, source: Graph, labels: np.ndarray, inputs: Inputs, directed: bool
    ) -> Self | None:
        """``labels`` are those of the training items. A plain model needs no encoder."""
        if not (inputs.fields or inputs.missing):
            return None
        imputer = Imputer.learn(source, labels, len(inputs.node_types))
        return cls(inputs, directed, imputer, EdgeColumns.learn(source, labels, inputs))

    def encoded(self, graph: Graph) -> Graph:
        """With its gaps filled, and the derived columns after its own."""
        x, derived = self.imputer.filled(graph), list(self.derived(graph).values())
        x = widened(x, np.column_stack(derived)) if derived else x
        return replace(graph, x=x, feature_names=None)

    def summary_count(self, graph: Graph) -> int:
        """How many of the last columns sum up a node's edges."""
        if not self.inputs.fields:
            return 0
        return len(self.edges.summaries(graph.without_edges(), self.inputs, self.directed))

    def derived(self, graph: Graph) -> dict[str, np.ndarray]:
        """``[N]`` columns, by name."""
        columns, inputs = self.imputer.indicators(graph), self.inputs
        if inputs.node_types:
            usual = inputs.node_types.index((inputs.classified_types or inputs.node_types)[0])
            types = (
                np.full(graph.num_nodes, NO_TYPE) if graph.node_type is None else graph.node_type
            )
            types = np.where(types == NO_TYPE, usual, types)
            columns |= {f"node type {n}": types == at for at, n in enumerate(inputs.node_types)}
        if inputs.fields:
            columns |= self.edges.summaries(graph, inputs, self.directed)
        return columns
