"""A table of edges, which joins the nodes of another table by their ids."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from regraft.errors import quoted
from regraft.graphs.graph import EDGE_FIELDS, FIELDS, Graph
from regraft.graphs.tables.draft import Draft
from regraft.graphs.tables.nodes import node_fields, read_ids
from regraft.graphs.tables.numbers import titled_fields
from regraft.graphs.tables.table import Column, Table, as_text, bare_text, column_of
from regraft.graphs.validation import graph_from_fields
from regraft.graphs.vocabulary import folded, listed

_TITLES = [title for name in EDGE_FIELDS for title in FIELDS[name].titles]


def of_tables(
    nodes: Table, edges: Table, labels: bool, more: Mapping[str, Any] | None = None
) -> Draft:
    """``more`` are fields of the graph that do not come from the tables."""
    fields = {**node_fields(nodes, labels), "edge_index": [], **(more or {})}
    graph = graph_from_fields(fields, labels=labels, warnings=tuple(nodes.warnings))
    return Draft(with_edges(graph, edges), nodes if nodes.columns else None)


def with_edges(graph: Graph, table: Table) -> Graph:
    if not table.rows:
        return graph
    ends = [table.require("source"), table.require("target")]
    if near := table.find("weights", "edge_weights"):
        raise table.fault(f"unknown column {quoted(near)}; did you mean weight?")
    if others := [
        name for name in table.columns if name not in ends and folded(name) not in _TITLES
    ]:
        table.warnings.append(
            f"{table.name}: the model uses only source, target and weight, not {listed(others)}"
        )
    ids, carried = column_of(graph.node_names.tolist()), titled_fields(table, "edge")
    edge_index = np.array([_rows(table, name, ids) for name in ends], dtype=np.int64)
    if graph.batch is not None:
        table.refuse(ends[1], np.not_equal(*graph.batch[edge_index]), "lies in another graph")
    warnings = (*graph.warnings, *table.warnings)
    return replace(graph, edge_index=edge_index, warnings=warnings, **carried)


def _rows(table: Table, name: str, ids: Column) -> np.ndarray:
    wanted = read_ids(table, name)
    if wanted.type != ids.type:
        wanted, ids = as_text(wanted), as_text(ids)
    rows = pc.index_in(wanted, ids)
    if rows.null_count:
        # Padding and the encoding of accents do not count, unless they tell two nodes apart.
        bare, wanted = (bare_text(column) for column in (ids, wanted))
        if len(pc.unique(bare)) == len(bare):
            rows = pc.coalesce(rows, pc.index_in(wanted, bare))
        table.refuse(name, rows.is_null(), "is not the id of a node")
    return np.asarray(rows)
