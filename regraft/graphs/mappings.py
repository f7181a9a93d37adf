"""A graph's keys with Python values: lists, arrays, tensors, sparse matrices or data frames.

The readers of tables are imported only for a frame or for text, since they need PyArrow.
"""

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
    given = {key: value for key, value in given.items() if value is not None}
    if is_frame(given.get("edge_index")):
        raise InvalidGraphError("edge_index: a data frame of edges goes under edges")
    if "adjacency" not in given and not is_frame(given.get("edges")):
        return _of_fields(given, labels)
    key, *others = (key for key in _EDGE_KEYS if key in given)
    if others:
        raise InvalidGraphError(f"{others[0]}: the edges and their weights are given in {key}")
    draft = _of_fields(given | {"edges": []}, labels)
    if key == "adjacency":
        return replace(draft, graph=with_adjacency(draft.graph, given[key]))
    from regraft.graphs.tables.frames import frame_table
    from regraft.graphs.tables.links import with_edges

    return replace(draft, graph=with_edges(draft.graph, frame_table(key, given[key])))


def _of_fields(given: dict[str, Any], labels: bool) -> Draft:
    key = "nodes" if is_frame(given.get("nodes")) else "x"
    frame = given.pop(key) if is_frame(given.get(key)) else None
    fields, warnings = plain_fields(given, labels)
    if _holds_text(fields.get("y")):
        from regraft.graphs.tables.labels import named_labels

        named, more = named_labels(fields.pop("y"))
        fields, warnings = _joined(fields, named, "y, as names"), warnings + more
    if frame is None:
        return Draft(graph_from_fields(fields, labels=labels, warnings=warnings))
    from regraft.graphs.tables.frames import node_table
    from regraft.graphs.tables.nodes import node_fields

    _check_alignment(frame, given)
    table = node_table(key, frame)
    own = node_fields(table, labels)
    if "node_ids" in fields:
        del own["node_ids"]  # which may be no more than the frame's index
    fields = _joined(fields, own, f"the data frame {key}")
    graph = graph_from_fields(fields, labels=labels, warnings=(*warnings, *table.warnings))
    return Draft(graph, table if table.columns else None)


def _joined(fields: dict[str, Any], more: dict[str, Any], origin: str) -> dict[str, Any]:
    if twice := fields.keys() & more.keys():
        raise InvalidGraphError(f"{min(twice)}: leave it out, since it follows from {origin}")
    return fields | more


def _holds_text(y: Any) -> bool:
    if isinstance(y, np.ndarray):
        return y.ndim == 1 and y.dtype.kind in "SU"
    return isinstance(y, list) and str in set(map(type, y))


def _check_alignment(frame: Any, given: Mapping[str, Any]) -> None:
    """Values are matched by position, whereas pandas would match them by index."""
    for key in _BY_NODE:
        if hasattr(given.get(key), "iloc") and not frame.index.equals(given[key].index):
            raise InvalidGraphError(
                f"{key}: its index is not that of the nodes; reindex it, or pass its to_numpy()"
            )
