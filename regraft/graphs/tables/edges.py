"""A table of edges, which joins the nodes of another table by their ids."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from regraft.errors import quoted
from regraft.graphs.tables.draft import Draft, Reading
from regraft.graphs.tables.ids import read_ids
from regraft.graphs.tables.labels import condition_classes, outcomes
from regraft.graphs.tables.numbers import titled_fields
from regraft.graphs.tables.roles import feature_columns
from regraft.graphs.tables.table import (
    Column,
    Table,
    as_text,
    bare_text,
    column_of,
    is_numeric,
    joined,
)
from regraft.graphs.tables.times import read_times
from regraft.graphs.tables.types import type_fields
from regraft.graphs.vocabulary import is_among

_WHOLE = r"^(-?[0-9]+)[.,]00?$", r"\1"


def nodes_of(edges: Table) -> Table:
    """For an edge list with no table of nodes: its ends, in the order in which they first occur."""
    _unite_whole_numbers(edges)
    ends = joined([read_ids(edges, edges.roles[role]) for role in ("source", "target")])
    ends = ends.take(np.arange(2 * edges.rows).reshape(2, -1).T.ravel())
    ids = pc.unique(ends if is_numeric(ends) else pc.utf8_trim_whitespace(ends))
    if not is_numeric(ids):
        bare = bare_text(ids)
        ids = ids.take(pc.unique(pc.index_in(bare, bare)))
    return Table(edges.name, len(ids), lambda at: f"node {at + 1}", {"id": ids}, roles={"id": "id"})


def _unite_whole_numbers(edges: Table) -> None:
    """A column of integers that once had a gap is written as floats, and the other may not be."""
    names = [edges.roles[role] for role in ("source", "target")]
    ids = pc.unique(joined([edges.text(name) for name in names]))
    if len(pc.unique(pc.replace_substring_regex(ids, *_WHOLE))) < len(ids):
        edges.warnings.append(f"{edges.name}: ids such as 7 and 7.0 are read as one node")
        for name in names:
            edges.columns[name] = pc.replace_substring_regex(edges.text(name), *_WHOLE)


def with_edges(draft: Draft, table: Table, reading: Reading) -> Draft:
    if not table.rows:
        return draft
    graph, layout = draft.graph, reading.layout
    ends = [table.roles["source"], table.roles["target"]]
    features = table.only(feature_columns(table, reading))
    asked = (*layout.keep, *reading.vocabulary.edges.titles)
    if (near := features.find("weights", "edge_weights")) and not is_among(near, asked):
        raise table.fault(f"unknown column {quoted(near)}; did you mean weight? See --weight")
    ids = column_of(graph.node_names.tolist())
    edge_index = np.array([_rows(table, name, ids) for name in ends], dtype=np.int64)
    if graph.batch is not None:
        table.refuse(ends[1], np.not_equal(*graph.batch[edge_index]), "lies in another graph")
    carried = titled_fields(table, "edge") | type_fields(table, "edge_type")
    if (times := read_times(table, layout)) is not None:
        carried["edge_time"] = times
        draft = replace(draft, in_seconds=(*draft.in_seconds, "edge_time"))
    name = table.roles.get("condition") or table.roles.get("label")
    if name and reading.labels and graph.y is None:
        if not (layout.condition and "condition" in table.roles and layout.by):
            raise table.fault(
                f"{quoted(name)} is a column of edges, and regraft classifies nodes. To ask "
                f"whether such an edge reaches a node in the next period, give --by and a "
                f"condition such as --label '{name}=1'. To classify the rows themselves, give "
                f"--link {'+'.join(ends)}"
            )
        found = outcomes(table, name, layout.condition, layout.no_label)
        draft = replace(draft, outcomes=found, has_condition=True)
        carried["class_names"] = condition_classes(layout.condition)
    warnings = tuple(dict.fromkeys([*graph.warnings, *table.warnings]))
    graph = replace(graph, edge_index=edge_index, warnings=warnings, **carried)
    is_wanted = features.columns and not is_among("edge_attr", layout.ignore)
    return replace(draft, graph=graph, edge_features=features if is_wanted else None)


def _rows(table: Table, name: str, ids: Column) -> np.ndarray:
    wanted = read_ids(table, name)
    if wanted.type != ids.type:
        wanted, ids = as_text(wanted), as_text(ids)
    rows = pc.index_in(wanted, ids)
    if rows.null_count:
        # Padding and the encoding of accents do not count, unless they tell two nodes apart.
        bare, wanted = (bare_text(column) for column in (ids, wanted))
        if len(pc.unique(bare)) == len(pc.unique(ids)):
            rows = pc.coalesce(rows, pc.index_in(wanted, bare))
        table.refuse(name, rows.is_null(), "is not the id of a node")
    return np.asarray(rows)
