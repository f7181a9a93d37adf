"""A table of nodes: its ids, labels and masks, and the columns that are left as features."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs import checks
from regraft.graphs.dates import period_numbers
from regraft.graphs.graph import FIELDS
from regraft.graphs.tables.draft import Draft, Reading, without_features
from regraft.graphs.tables.ids import one_row_each, read_ids
from regraft.graphs.tables.labels import condition_classes, label_fields, outcomes
from regraft.graphs.tables.links import linking_columns
from regraft.graphs.tables.numbers import titled_fields
from regraft.graphs.tables.roles import feature_columns
from regraft.graphs.tables.table import Table, bare_text, holds_lists, is_numeric
from regraft.graphs.tables.times import read_times
from regraft.graphs.tables.types import type_fields
from regraft.graphs.validation import graph_from_fields
from regraft.graphs.vocabulary import listed


def node_draft(table: Table, reading: Reading, more: Mapping[str, Any]) -> Draft:
    """``more`` are fields of the graph that do not come from the table, whose roles are known."""
    if not table.rows:
        raise table.fault("it has no node")
    layout, labels = reading.layout, reading.labels
    times = read_times(table, layout)
    ids = np.arange(table.rows)
    if "id" in table.roles:
        periods = None if times is None or not layout.by else period_numbers(times, layout.by)
        table, ids, rows = one_row_each(table, table.roles["id"], layout.repeats, periods)
        times = None if times is None else times[rows]
    fields = _label_fields(table, reading) if labels else {}
    fields |= titled_fields(table, "node", "item", "graph", labels=labels)
    if labels and "test_mask" in table.roles and "train_mask" not in fields:
        table.warnings.append("test_mask is ignored: give a train_mask to keep nodes out of fit")
    if name := table.roles.get("graph"):
        fields |= _by_graph(table, name, fields)
    fields |= type_fields(table, "node_type")
    shared = table.only(linking_columns(table, layout))
    features = table.only(feature_columns(table, reading, shared.columns))
    is_vector = bool(name := features.find("x")) and holds_lists(features.columns[name or ""])
    if name and is_vector:
        fields["x"] = _vectors(features, name)
    if twice := (fields.keys() | {"x"}) & more.keys():
        raise InvalidGraphError(f"{min(twice)}: leave it out, since it follows from {table.name}")
    own = {"x": np.ones((table.rows, 1), np.float32)} | fields
    if times is None or not layout.by:  # or else ids may recur
        own["node_ids"] = ids
    graph = graph_from_fields(own | dict(more), labels=labels, warnings=tuple(table.warnings))
    if times is not None:
        ids = checks.names("node_ids", ids) if graph.node_ids is None else graph.node_ids
        graph = replace(graph, time=times, node_ids=ids)
    return Draft(
        graph if is_vector else without_features(graph),
        features=None if is_vector else features,
        shared=shared if layout.link else None,
        in_seconds=("time",) * (times is not None),
        has_condition="condition" in table.roles,
    )


def _label_fields(table: Table, reading: Reading) -> dict[str, Any]:
    no_label, condition = reading.layout.no_label, reading.layout.condition
    if condition and (name := table.roles.get("condition")):
        y = outcomes(table, name, condition, no_label)
        return {"y": y, "class_names": list(condition_classes(condition))}
    return label_fields(table, name, no_label) if (name := table.roles.get("label")) else {}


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
            table.roles.get(key) or table.roles.get("condition") or table.roles["label"],
            values[batch] != fields[key],
            cause,
        )
    return by_graph | {"batch": batch, "graph_ids": np.array(ids.take(firsts))}


def _vectors(table: Table, name: str) -> np.ndarray:
    column = table.columns[name]
    lengths = np.asarray(pc.list_value_length(column).fill_null(-1))
    is_there, width = lengths >= 0, lengths[np.argmax(lengths >= 0)]
    table.refuse(name, is_there & (lengths != width), f"is not {width} long, as the first is")
    values = pc.list_flatten(column)
    if not is_numeric(values):
        raise table.fault(
            f"the column {quoted(name)} must hold a flat list of numbers for each node"
        )
    if others := [other for other in table.columns if other != name]:
        table.warnings.append(
            f"{table.name}: x holds the features, and {listed(others)} is ignored"
        )
    x = np.full((table.rows, max(width, 0)), np.nan)
    x[is_there] = np.array(values.cast(pa.float64(), safe=False)).reshape(
        is_there.sum(), x.shape[1]
    )
    return x
