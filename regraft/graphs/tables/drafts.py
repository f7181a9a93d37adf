"""A table of nodes and a table of edges together."""

from collections.abc import Mapping
from typing import Any

from regraft.graphs.draft import Draft
from regraft.graphs.tables.links import with_edges
from regraft.graphs.tables.nodes import node_fields
from regraft.graphs.tables.table import Table
from regraft.graphs.validation import graph_from_fields


def of_tables(
    nodes: Table, edges: Table, labels: bool, more: Mapping[str, Any] | None = None
) -> Draft:
    """``more`` are fields of the graph that do not come from the tables."""
    fields = {**node_fields(nodes, labels), "edge_index": [], **(more or {})}
    graph = graph_from_fields(fields, labels=labels, warnings=tuple(nodes.warnings))
    return Draft(with_edges(graph, edges), nodes if nodes.columns else None)
