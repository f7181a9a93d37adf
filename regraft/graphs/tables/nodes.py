"""A table of nodes: its ids, labels and masks, and the columns that are left as features."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regraft.errors import quoted
from regraft.graphs.checks import LONGEST_NAME
from regraft.graphs.graph import FIELDS
from regraft.graphs.tables.labels import label_fields
from regraft.graphs.tables.numbers import titled_fields
from regraft.graphs.tables.table import (
    Column,
    Table,
    as_text,
    bare_text,
    holds_lists,
    is_numeric,
    matches,
)
from regraft.graphs.vocabulary import folded, listed

_TITLES = [title for field in FIELDS.values() if field.per != "edge" for title in field.titles]


def node_fields(table: Table, labels: bool) -> dict[str, Any]:
    """Takes those columns out of the table. Where it keeps some, ``x`` only holds their place."""
    if not table.rows:
        raise table.fault("it has no node")
    fields = {"node_ids": unique_ids(table, table.require("id"))}
    if labels and (name := table.find("label")):
        fields |= label_fields(table, name)
    fields |= titled_fields(table, "node", "item", "graph", labels=labels)
    if labels and table.find("test_mask") and "train_mask" not in fields:
        table.warnings.append("test_mask is ignored: give a train_mask to keep nodes out of fit")
    if name := table.find("graph"):
        fields |= _by_graph(table, name, fields)
    for key in ("id", "graph", "label", "test_mask", *_TITLES):
        table.columns.pop(table.find(key) or "", None)
    if not table.columns:
        raise table.fault("it has no feature; a node needs more than its id and its label")
    if (name := table.find("x")) and holds_lists(table.columns[name]):
        return fields | {"x": _vectors(table, name)}
    for name, column in table.columns.items():
        if pa.types.is_nested(column.type):
            cause = "is neither a number nor text; only x may hold a list of features"
            table.refuse(name, column.is_valid(), cause)
    return fields | {"x": np.ones((table.rows, 1), np.float32)}


def read_ids(table: Table, name: str) -> Column:
    """Integers, or else text as it is written."""
    column = table.columns[name]
    table.refuse(name, pc.equal(table.text(name), ""), "is not an id")
    if is_numeric(column) and not pa.types.is_boolean(column.type):
        with suppress(pa.ArrowException):
            return column.cast(pa.int64())
    return as_text(column)


def _by_graph(table: Table, name: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Graphs are numbered as they first appear. Their nodes all repeat their labels and masks."""
    ids = read_ids(table, name)
    keys = ids if is_numeric(ids) else bare_text(ids)
    batch = np.array(pc.index_in(keys, pc.unique(keys)))
    firsts = np.unique(batch, return_index=True)[1]
    by_graph = {key: fields[key][firsts] for key in fields if FIELDS[key].per in ("item", "graph")}
    for key, values in by_graph.items():
        cause = (
            "differs from that of its graph's first node; repeat it on each node, or to classify "
            f"nodes, remove {name}"
        )
        table.refuse(
            table.find(*FIELDS[key].titles) or table.require("label"),
            values[batch] != fields[key],
            cause,
        )
    return by_graph | {"batch": batch, "graph_ids": np.array(ids.take(firsts))}


def unique_ids(table: Table, name: str) -> np.ndarray:
    ids = read_ids(table, name)
    firsts = np.asarray(pc.index_in(ids, ids))
    if (repeated := firsts != np.arange(table.rows)).any():
        first = table.place(firsts[repeated.argmax()])
        hint = (
            "; ids must differ between graphs too"
            if table.find("graph") not in (None, name)
            else ""
        )
        table.refuse(name, repeated, f"is also the id of {first}{hint}")
    if not is_numeric(ids):
        long = np.asarray(pc.utf8_length(ids)) > LONGEST_NAME
        table.refuse(name, long, f"is longer than {LONGEST_NAME} characters")
        table.refuse(name, matches(ids, r"\x00"), "is not valid text")
        if folded(last := ids[-1].as_py()) in ("total", "totals", "grand total", "sum"):
            place = f"{table.name}, {table.place(table.rows - 1)}"
            table.warnings.append(f"{place}: {quoted(last)} is read as a node, not as a sum")
    return np.array(ids)


def _vectors(table: Table, name: str) -> np.ndarray:
    column = table.columns[name]
    lengths = np.asarray(pc.list_value_length(column).fill_null(-1))
    table.refuse(name, lengths < 0, "is not a list of features")
    table.refuse(name, lengths != lengths[0], f"is not {lengths[0]} long, as the first is")
    values = pc.list_flatten(column)
    if not is_numeric(values):
        raise table.fault(
            f"the column {quoted(name)} must hold a flat list of numbers for each node"
        )
    if others := [other for other in table.columns if other != name]:
        table.warnings.append(
            f"{table.name}: x holds the features, and {listed(others)} is ignored"
        )
    table.columns.clear()
    return np.array(values).reshape(table.rows, lengths[0])
