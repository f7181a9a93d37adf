"""A graph's keys with Python values: lists, arrays, tensors, sparse matrices or data frames."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from regraft.errors import InvalidGraphError
from regraft.graphs.arrays import plain_fields, with_adjacency
from regraft.graphs.draft import Draft
from regraft.graphs.validation import graph_from_fields

_EDGE_KEYS = ("adjacency", "edges", "edge_index", "edge_weight")
_BY_NODE = ("y", "train_mask", "val_mask", "environment", "node_ids", "adjacency")


def is_frame(value: Any) -> bool:
    return hasattr(value, "iloc") and hasattr(value, "columns")


def of_mapping(given: Mapping[str, Any], labels: bool) -> Draft:
    rest = {key: value for key, value in given.items() if value is not None}
    frames = [key for key in ("x", "nodes") if is_frame(rest.get(key))]
    x = rest.pop(frames[0]) if frames else None
    if is_frame(rest.get("edge_index")):
        raise InvalidGraphError("edge_index: a data frame of edges goes under edges")
    apart = "adjacency" if "adjacency" in rest else "edges" if is_frame(rest.get("edges")) else None
    if apart and (twice := [key for key in _EDGE_KEYS if key in rest and key != apart]):
        raise InvalidGraphError(f"{twice[0]}: the edges and their weights are given in {apart}")
    fields, warnings = plain_fields({k: v for k, v in rest.items() if k != apart}, labels)
    if apart:
        fields["edge_index"] = []
    table = None
    if _holds_text(fields.get("y")) and "class_names" not in fields:
        from regraft.graphs.tables.labels import named_labels

        named, more = named_labels(fields["y"])
        fields, warnings = fields | named, warnings + more
    if x is not None:
        from regraft.graphs.tables.frames import node_table
        from regraft.graphs.tables.nodes import node_fields

        _check_alignment(x, rest)
        table = node_table(frames[0], x)
        if "y" in fields and table.find("label"):
            raise InvalidGraphError("y: the labels are given twice, here and in a label column")
        fields.pop("feature_names", None)
        fields = node_fields(table, labels) | fields
        warnings += tuple(table.warnings)
    graph = graph_from_fields(fields, labels=labels, warnings=warnings)
    draft = Draft(graph, table if table and table.columns else None)
    if apart == "edges":
        from regraft.graphs.tables.frames import frame_table
        from regraft.graphs.tables.links import with_edges

        return replace(draft, graph=with_edges(graph, frame_table("edges", rest["edges"])))
    return replace(draft, graph=with_adjacency(graph, rest[apart])) if apart else draft


def _holds_text(y: Any) -> bool:
    if isinstance(y, np.ndarray):
        return y.ndim == 1 and y.dtype.kind in "SU"
    return isinstance(y, list) and str in set(map(type, y))


def _check_alignment(x: Any, given: Mapping[str, Any]) -> None:
    """Values are matched by position, whereas pandas would match them by index."""
    for key in _BY_NODE:
        if hasattr(given.get(key), "iloc") and not x.index.equals(given[key].index):
            raise InvalidGraphError(
                f"{key}: its index is not that of the nodes; reindex it, or pass its to_numpy()"
            )
