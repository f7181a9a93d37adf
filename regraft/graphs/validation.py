"""Named arrays or lists, from any format, become a ``Graph`` or a clear error."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from regraft.errors import InvalidGraphError
from regraft.graphs import fields, shapes
from regraft.graphs.features import Features, compact
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.graphs.sets import read_batch
from regraft.limits import claim_memory

CSR_KEYS = ("x_data", "x_indices", "x_indptr", "x_shape")
LABEL_KEYS = ("y", "class_names", "train_mask", "val_mask", "environment")
KEYS = (
    *("x", "feature_names", "edge_index", "edges", "node_ids", "edge_weight"),
    *CSR_KEYS,
    *LABEL_KEYS,
    *("batch", "graph_ids"),
)

MOST_CLASSES = 1000
_PER_SPARSE_ENTRY = 12  # bytes


def graph_from_fields(
    given: Mapping[str, Any], *, labels: bool = True, warnings: tuple[str, ...] = ()
) -> Graph:
    """Validate the fields of a graph. Without ``labels``, those in LABEL_KEYS are never read."""
    given = {
        key: value
        for key, value in given.items()
        if value is not None and (labels or key not in LABEL_KEYS)
    }
    check_keys(given)
    x = _features(given)
    num_nodes, num_features = x.shape
    node_ids = feature_names = edge_weight = None
    if "node_ids" in given:
        node_ids = fields.unique_names("node_ids", given["node_ids"], num_nodes, "node")
    if "feature_names" in given:
        names = fields.unique_names("feature_names", given["feature_names"], num_features, "column")
        feature_names = tuple(map(str, names.tolist()))
    edge_index = _edge_index(given, num_nodes, node_ids)
    if "edge_weight" in given:
        edge_weight = fields.finite_floats("edge_weight", given["edge_weight"])
        fields.one_each("edge_weight", edge_weight, edge_index.shape[1], "edge")
        fields.within("edge_weight", edge_weight, 0, np.inf, "a weight cannot be negative")
    batch, graph_ids = read_batch(given, num_nodes, edge_index)
    y = _labels(given)
    items = (num_nodes, "node") if batch is None else (int(batch.max()) + 1, "graph")
    if y is not None and len(y) == num_nodes != items[0]:
        batch, graph_ids, items = None, None, (num_nodes, "node")
        warnings = (*warnings, "batch is ignored: y has a label for each node")
    if y is not None:
        fields.one_each("y", y, *items)
    masks = {
        key: fields.one_each(key, fields.mask(key, given[key]), *items)
        for key in ("train_mask", "val_mask")
        if key in given
    }
    return Graph(
        x=x,
        edge_index=edge_index,
        edge_weight=edge_weight,
        node_ids=node_ids,
        feature_names=feature_names,
        y=y,
        class_names=_class_names(given, y),
        train_mask=masks.get("train_mask"),
        val_mask=masks.get("val_mask"),
        environment=_environment(given, num_nodes) if batch is None else None,
        batch=batch,
        graph_ids=graph_ids,
        warnings=warnings,
    )


def check_keys(keys: Collection[str]) -> None:
    """The features and the edges must each be given in just one way."""
    is_sparse = any(key in keys for key in CSR_KEYS)
    if is_sparse == ("x" in keys):
        fault = "given twice" if is_sparse else "missing"
        raise InvalidGraphError(
            f"x: the features are {fault}; give either x or {', '.join(CSR_KEYS)}"
        )
    if is_sparse and (missing := [key for key in CSR_KEYS if key not in keys]):
        raise InvalidGraphError(f"{missing[0]}: missing; CSR features need {', '.join(CSR_KEYS)}")
    if ("edge_index" in keys) == ("edges" in keys):
        fault = "given twice" if "edges" in keys else "missing"
        raise InvalidGraphError(
            f"edge_index: the edges are {fault}; give either edge_index or edges ([] for none)"
        )


def _features(given: Mapping[str, Any]) -> Features:
    if "x" not in given:
        return compact(_sparse_features(given), claim_memory)
    x = fields.finite_floats("x", given["x"])
    shapes.check_features("x", x.shape)
    return compact(x, claim_memory)


def _sparse_features(given: Mapping[str, Any]) -> sparse.csr_array:
    shape = fields.one_each("x_shape", fields.integers("x_shape", given["x_shape"]), 2, "axis")
    rows, columns = shapes.check_features("x_shape", tuple(shape.tolist()))
    indptr = fields.integers("x_indptr", given["x_indptr"])
    fields.one_each("x_indptr", indptr, rows + 1, "node and one more")
    if indptr[0] != 0 or (indptr[1:] < indptr[:-1]).any():
        raise InvalidGraphError("x_indptr: must start at 0 and never decrease")
    data = fields.finite_floats("x_data", given["x_data"])
    indices = fields.integers("x_indices", given["x_indices"])
    for field, array in (("x_data", data), ("x_indices", indices)):
        fields.one_each(field, array, int(indptr[-1]), "entry that x_indptr counts")
    fields.within("x_indices", indices, 0, columns - 1, f"columns run from 0 to {columns - 1}")
    copy = _PER_SPARSE_ENTRY * len(data) + indptr.nbytes
    claim_memory(copy)  # which `compact` makes
    x = sparse.csr_array((data, indices, indptr), shape=(rows, columns))
    if not x.has_canonical_format:
        claim_memory(copy + 16 * int(np.diff(indptr).max()))  # each row is sorted in a buffer
        x = x.copy()
        x.sum_duplicates()
        if not np.isfinite(x.data).all():
            raise InvalidGraphError("x_data: repeated entries add up to more than float32 holds")
    return x


def _edge_index(
    given: Mapping[str, Any], num_nodes: int, node_ids: np.ndarray | None
) -> np.ndarray:
    if "edges" in given:
        pairs = fields.names("edges", given["edges"])
        shapes.check_edges("edges", pairs.shape)
        pairs = pairs.reshape(-1, 2)
        claim_memory(8 * pairs.size)
        if node_ids is None and pairs.dtype.kind in "iu":
            rows = fields.within("edges", pairs, 0, num_nodes - 1, "the graph has no such node")
        else:
            claim_memory(8 * num_nodes)
            known = np.arange(num_nodes) if node_ids is None else node_ids
            rows = fields.rows_of("edges", pairs, known)
        return np.ascontiguousarray(rows.T, dtype=np.int64)
    try:
        index = fields.integers("edge_index", given["edge_index"])
    except InvalidGraphError as fault:
        raise InvalidGraphError(f"{fault}; it holds row numbers, and ids go under edges") from None
    shapes.check_edges("edge_index", index.shape)
    rule = f"the graph has no such node: its rows run from 0 to {num_nodes - 1}"
    return fields.within("edge_index", index.reshape(2, -1), 0, num_nodes - 1, rule)


def _labels(given: Mapping[str, Any]) -> np.ndarray | None:
    if "y" not in given:
        return None
    y = fields.integers("y", given["y"])
    y = y.ravel() if y.shape[1:] in ((), (1,)) else y
    rule = f"class numbers run from 0 to {MOST_CLASSES - 1}, with -1 for no label"
    return fields.within("y", y, NO_LABEL, MOST_CLASSES - 1, rule)


def _environment(given: Mapping[str, Any], num_nodes: int) -> np.ndarray | None:
    if "environment" not in given:
        return None
    numbers = fields.integers("environment", given["environment"])
    return fields.one_each("environment", numbers, num_nodes, "node")


def _class_names(given: Mapping[str, Any], y: np.ndarray | None) -> tuple[str, ...] | None:
    if "class_names" not in given:
        return None
    names = fields.names("class_names", given["class_names"])
    if not 1 <= names.size <= MOST_CLASSES:
        raise InvalidGraphError(f"class_names: expected a list of 1 to {MOST_CLASSES} names")
    fields.unique_names("class_names", names, names.size, "class")
    if y is not None:
        fields.within("y", y, NO_LABEL, names.size - 1, f"class_names has {names.size} names")
    return tuple(map(str, names.tolist()))
