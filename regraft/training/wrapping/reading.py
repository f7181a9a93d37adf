"""How graphs must be read for a module to get them as it got its source."""

from collections.abc import Set
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from torch import nn

from regraft.graphs.classes import numbered
from regraft.graphs.conform import canonical_edges
from regraft.graphs.edges import simplify_edges
from regraft.graphs.graph import FIELDS, MOST_TYPES, Graph, weights_or_ones
from regraft.graphs.inputs import learn_inputs, match_inputs
from regraft.models.wrapped.listing import spelt_out
from regraft.schemas import Inputs


@dataclass(frozen=True, eq=False)
class Reading:
    directed: bool
    self_loops: bool  # every node gets one
    inputs: Inputs
    matched: Graph  # the source, with its edges as it lists them and only the fields that are read

    @classmethod
    def of(
        cls,
        module: nn.Module,
        source: Graph,
        reads: Set[str],
        takes_dicts: bool,
        *,
        directed: bool | None,
        multigraph: bool,
        allow_missing: bool,
    ) -> Self:
        """Without ``directed``, it is so if the source lists an edge one way."""
        reads = reads | ({"edge_type", "node_type"} if takes_dicts else set())
        # Types also say which nodes are classified.
        inputs = learn_inputs(
            [_with_only(source, reads | {"node_type"})], multigraph, allow_missing
        )
        has_loops = _has_every_loop(source) and not reads & {"edge_attr", "edge_type"}
        changes: dict[str, Any] = {
            "as_listed": multigraph,
            "implied_loops": multigraph and has_loops,
        }
        if "node_type" not in reads and not inputs.classified_types:
            changes["node_types"] = ()
        if inputs.edge_types and not source.edge_type_names:
            changes["edge_types"] = numbered(max(len(inputs.edge_types), _relations_of(module)))
        inputs = inputs.model_copy(update=changes)
        matched = match_inputs(source, inputs)
        if directed is None:
            directed = takes_dicts or lists_an_edge_one_way(matched)
        return cls(directed, has_loops, inputs, matched)

    def spelt_out(self) -> Graph:
        """The source, with every edge that the module gets."""
        conformed = canonical_edges(self.matched, self.directed, self.inputs)
        return spelt_out(conformed, self.directed, self.self_loops)


def lists_an_edge_one_way(graph: Graph) -> bool:
    """Or with other fields on the way back."""
    if graph.present("edge"):
        fields = np.column_stack(list(graph.present("edge").values()))
        graph = replace(graph, edge_attr=fields, edge_weight=None, edge_type=None).with_edges(
            weights_or_ones(graph) > 0
        )
    forth = simplify_edges(graph, directed=True)
    back = simplify_edges(replace(graph, edge_index=graph.edge_index[::-1]), directed=True)
    return not np.array_equal(forth.edge_index, back.edge_index) or not all(
        np.array_equal(values, getattr(back, name), equal_nan=True)
        for name, values in forth.present("edge").items()
    )


def _with_only(source: Graph, reads: Set[str]) -> Graph:
    """Of the fields that a model may do without. A fault in one that is left out is no fault."""
    unread: dict[str, Any] = {
        name: None
        for name, field in FIELDS.items()
        if field.ignorable and (field.names_of or name) not in reads
    }
    return replace(source, faults={}, **unread)


def _has_every_loop(graph: Graph) -> bool:
    source, target = graph.edge_index
    return len(np.unique(source[source == target])) == graph.num_nodes


def _relations_of(module: nn.Module) -> int:
    """An R-GCN may know types of edge that its source does not have."""
    counts = (getattr(layer, "num_relations", None) for layer in module.modules())
    return min(max((count for count in counts if isinstance(count, int)), default=0), MOST_TYPES)
