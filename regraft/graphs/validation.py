"""Named arrays or lists, from any format, become a ``Graph`` or a clear error."""

import difflib
from collections.abc import Collection, Mapping
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs import checks
from regraft.graphs.features import Features, compact
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.limits import check_limit, claim_memory

CSR_KEYS = ("x_data", "x_indices", "x_indptr", "x_shape")
LABEL_KEYS = ("y", "class_names", "train_mask", "val_mask", "environment")
KEYS = (
    *("x", "feature_names", "edge_index", "edges", "node_ids", "edge_weight"),
    *CSR_KEYS,
    *LABEL_KEYS,
    *("batch", "graph_ids"),
)

_UNUSABLE_STRUCTURE = ("edge_attr", "edge_type", "node_type")
_OTHER_NAMES = {
    **dict.fromkeys(("weight", "weights", "edge_w"), "edge_weight"),
    **dict.fromkeys(("id", "ids"), "node_ids"),
}

MOST_CLASSES = 1000
MOST_FEATURES = 2**22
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
        node_ids = checks.unique_names("node_ids", given["node_ids"], num_nodes, "node")
    if "feature_names" in given:
        names = checks.unique_names("feature_names", given["feature_names"], num_features, "column")
        feature_names = tuple(map(str, names.tolist()))
    edge_index = _edge_index(given, num_nodes, node_ids)
    if "edge_weight" in given:
        edge_weight = checks.finite_floats("edge_weight", given["edge_weight"])
        checks.one_each("edge_weight", edge_weight, edge_index.shape[1], "edge")
        checks.within("edge_weight", edge_weight, 0, np.inf, "a weight cannot be negative")
    batch, graph_ids = _batch(given, num_nodes, edge_index)
    y = _labels(given)
    items = (num_nodes, "node") if batch is None else (int(batch.max()) + 1, "graph")
    if y is not None and len(y) == num_nodes != items[0]:
        batch, graph_ids, items = None, None, (num_nodes, "node")
        warnings = (*warnings, "batch is ignored: y has a label for each node")
    if y is not None:
        checks.one_each("y", y, *items)
    masks = {
        key: checks.one_each(key, checks.mask(key, given[key]), *items)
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
    x = checks.finite_floats("x", given["x"])
    check_features("x", x.shape)
    return compact(x, claim_memory)


def _sparse_features(given: Mapping[str, Any]) -> sparse.csr_array:
    shape = checks.one_each("x_shape", checks.integers("x_shape", given["x_shape"]), 2, "axis")
    rows, columns = check_features("x_shape", tuple(shape.tolist()))
    indptr = checks.integers("x_indptr", given["x_indptr"])
    checks.one_each("x_indptr", indptr, rows + 1, "node and one more")
    if indptr[0] != 0 or (indptr[1:] < indptr[:-1]).any():
        raise InvalidGraphError("x_indptr: must start at 0 and never decrease")
    data = checks.finite_floats("x_data", given["x_data"])
    indices = checks.integers("x_indices", given["x_indices"])
    for field, array in (("x_data", data), ("x_indices", indices)):
        checks.one_each(field, array, int(indptr[-1]), "entry that x_indptr counts")
    checks.within("x_indices", indices, 0, columns - 1, f"columns run from 0 to {columns - 1}")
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
        pairs = checks.names("edges", given["edges"])
        check_edges("edges", pairs.shape)
        pairs = pairs.reshape(-1, 2)
        claim_memory(8 * pairs.size)
        if node_ids is None and pairs.dtype.kind in "iu":
            rows = checks.within("edges", pairs, 0, num_nodes - 1, "the graph has no such node")
        else:
            claim_memory(8 * num_nodes)
            known = np.arange(num_nodes) if node_ids is None else node_ids
            rows = checks.rows_of("edges", pairs, known)
        return np.ascontiguousarray(rows.T, dtype=np.int64)
    try:
        index = checks.integers("edge_index", given["edge_index"])
    except InvalidGraphError as fault:
        raise InvalidGraphError(f"{fault}; it holds row numbers, and ids go under edges") from None
    check_edges("edge_index", index.shape)
    rule = f"the graph has no such node: its rows run from 0 to {num_nodes - 1}"
    return checks.within("edge_index", index.reshape(2, -1), 0, num_nodes - 1, rule)


def _labels(given: Mapping[str, Any]) -> np.ndarray | None:
    if "y" not in given:
        return None
    y = checks.integers("y", given["y"])
    y = y.ravel() if y.shape[1:] in ((), (1,)) else y
    rule = f"class numbers run from 0 to {MOST_CLASSES - 1}, with -1 for no label"
    return checks.within("y", y, NO_LABEL, MOST_CLASSES - 1, rule)


def _environment(given: Mapping[str, Any], num_nodes: int) -> np.ndarray | None:
    if "environment" not in given:
        return None
    numbers = checks.integers("environment", given["environment"])
    return checks.one_each("environment", numbers, num_nodes, "node")


def _class_names(given: Mapping[str, Any], y: np.ndarray | None) -> tuple[str, ...] | None:
    if "class_names" not in given:
        return None
    names = checks.names("class_names", given["class_names"])
    if not 1 <= names.size <= MOST_CLASSES:
        raise InvalidGraphError(f"class_names: expected a list of 1 to {MOST_CLASSES} names")
    checks.unique_names("class_names", names, names.size, "class")
    if y is not None:
        checks.within("y", y, NO_LABEL, names.size - 1, f"class_names has {names.size} names")
    return tuple(map(str, names.tolist()))


def check_features(field: str, shape: tuple[int, ...]) -> tuple[int, int]:
    """The numbers of nodes and of features."""
    shape = (0, 0) if shape == (0,) else shape
    if len(shape) != 2 or min(shape) < 0:
        raise InvalidGraphError(f"{field}: expected the shape [nodes, features], not {list(shape)}")
    nodes, features = shape
    if nodes == 0:
        raise InvalidGraphError(f"{field}: the graph is empty; it needs at least one node")
    if not 1 <= features <= MOST_FEATURES:
        raise InvalidGraphError(
            f"{field}: nodes have {features} features, but need from 1 to {MOST_FEATURES}"
        )
    check_limit("nodes", nodes, f"{field}: the graph has {nodes} nodes")
    return nodes, features


def check_edges(field: str, shape: tuple[int, ...]) -> int:
    """The number of edges in ``edges`` or ``edge_index``."""
    if prod(shape) and field == "edges" and shape[1:] != (2,):
        raise InvalidGraphError(
            f"edges: expected [E, 2] pairs of nodes, but its shape is {list(shape)}"
        )
    if prod(shape) and field == "edge_index" and shape[:-1] != (2,):
        raise InvalidGraphError(
            f"edge_index: expected the shape [2, E], not {list(shape)}; "
            "a list of pairs goes under edges"
        )
    edges = prod(shape) // 2
    check_limit("edges", edges, f"{field}: the graph has {edges} edges")
    return edges


def _batch(
    given: Mapping[str, Any], nodes: int, edge_index: np.ndarray
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """``batch`` and ``graph_ids``. An id with no ``batch`` names the only graph."""
    if "batch" not in given and "graph_ids" not in given:
        return None, None
    claim_memory(24 * nodes + 17 * edge_index.shape[1])
    batch = checks.integers("batch", given.get("batch", np.zeros(nodes, dtype=np.int64)))
    checks.one_each("batch", batch, nodes, "node")
    checks.within("batch", batch, 0, nodes - 1, "graphs are numbered from 0, with no gaps")
    sizes = np.bincount(batch)
    if not sizes.all():
        raise InvalidGraphError(
            f"batch: graph {sizes.argmin()} has no node; graphs are numbered from 0, with no gaps"
        )
    one, other = batch[edge_index]
    if (place := checks.first_place(one != other)) is not None:
        raise InvalidGraphError(
            f"batch: edge {place[0]} joins graphs {one[place]} and {other[place]}; "
            "rows are counted through the whole set, not within each graph"
        )
    if "graph_ids" not in given:
        return batch, None
    return batch, checks.unique_names("graph_ids", given["graph_ids"], len(sizes), "graph")


def sort_names(names: list[str], labels: bool) -> tuple[list[str], tuple[str, ...]]:
    """The names that are fields of the graph, and warnings about the others."""
    keys, warnings = [], []
    for name in names:
        if name in KEYS:
            if labels or name not in LABEL_KEYS:
                keys.append(name)
        elif name in _UNUSABLE_STRUCTURE:
            warnings.append(f"{name} is ignored: the model uses only edges and their weights")
        elif name == "test_mask" and labels and "y" in names and "train_mask" not in names:
            warnings.append("test_mask is ignored: give a train_mask to keep nodes out of fit")
        elif meant := near_miss(name):
            raise InvalidGraphError(f"unknown array {quoted(name)}; did you mean {meant}?")
    return keys, tuple(warnings)


def near_miss(name: str) -> str | None:
    name = name.strip().lower()
    close = difflib.get_close_matches(name[:60], KEYS, n=1, cutoff=0.85)
    return close[0] if close else _OTHER_NAMES.get(name)
