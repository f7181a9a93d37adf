"""A graph in the OpenAPI document. The checks themselves are in ``graphs.validation``."""

from typing import Any


def _list_of(items: dict[str, Any], description: str | None = None) -> dict[str, Any]:
    return {"type": "array", "items": items} | ({"description": description} if description else {})


_NUMBER, _ROW, _NAME = {"type": "number"}, {"type": "integer"}, {"type": ["string", "integer"]}

GRAPH_SCHEMA = {
    "type": "object",
    "description": "x or its four CSR parts, and edge_index or edges. Labels are never read.",
    "properties": {
        "x": _list_of(_list_of(_NUMBER), "[N, F] features."),
        "x_data": _list_of(_NUMBER),
        "x_indices": _list_of(_ROW),
        "x_indptr": _list_of(_ROW),
        "x_shape": _list_of(_ROW, "[N, F]"),
        "edge_index": _list_of(_list_of(_ROW), "[2, E] row numbers, or [] for no edges."),
        "edges": _list_of(_list_of(_NAME), "[E, 2] node ids."),
        "edge_weight": _list_of(_NUMBER, "[E], not negative."),
        "node_ids": _list_of(_NAME, "[N], unique."),
        "batch": _list_of(_ROW, "[N] graph numbers from 0, for a model that classifies graphs."),
        "graph_ids": _list_of(_NAME, "[G], unique."),
        "feature_names": _list_of(_NAME, "[F], unique."),
    },
    "examples": [{"x": [[0.5, 1.0], [0.0, 2.0]], "edge_index": [[0], [1]]}],
}
