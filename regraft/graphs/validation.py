"""Named arrays or lists, from any format, become a ``Graph`` or a clear error."""

import difflib
from collections.abc import Callable, Collection, Mapping
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs import checks
from regraft.graphs.features import Features, compact
from regraft.graphs.graph import (
    FIELDS,
    LABEL_FIELDS,
    MOST_CLASSES,
    MOST_TYPES,
    NO_LABEL,
    NO_TYPE,
    Field,
    Graph,
    Kind,
)
from regraft.limits import check_limit, claim_memory

CSR_KEYS = ("x_data", "x_indices", "x_indptr", "x_shape")


class Key(NamedTuple):
    """What a format needs to know of a name that a graph may have."""

    holds: Kind
    description: str
    matrix: bool = False


KEYS: dict[str, Key | Field] = {
    "x": Key("features", "[N, F] features. A missing value is null.", matrix=True),
    "x_data": Key("features", "Instead of x: the entries of a CSR matrix."),
    "x_indices": Key("integers", "The column of each entry."),
    "x_indptr": Key("integers", "[N + 1] where each row's entries start."),
    "x_shape": Key("integers", "[N, F]"),
    "edge_index": Key("integers", "[2, E] row numbers, or [] for no edges.", matrix=True),
    "edges": Key("ids", "[E, 2] node ids.", matrix=True),
    **FIELDS,
}

_OTHER_NAMES = {
    **dict.fromkeys(("weight", "weights", "edge_w"), "edge_weight"),
    **dict.fromkeys(("id", "ids"), "node_ids"),
}

MOST_FEATURES = 2**22
MOST_EDGE_FEATURES = 2**12
_PER_SPARSE_ENTRY = 12  # bytes
_NUMBER_CHECKS: dict[Kind, Callable[[str, Any], np.ndarray]] = {
    "floats": checks.finite_floats,
    "features": checks.features,
    "times": partial(checks.finite_floats, dtype=np.float64),
    "integers": checks.integers,
    "mask": checks.mask,
}


def graph_from_fields(
    given: Mapping[str, Any], *, labels: bool = True, warnings: tuple[str, ...] = ()
) -> Graph:
    """Validate the keys of a graph. Without ``labels``, no label is read."""
    given = {
        key: value
        for key, value in given.items()
        if value is not None and (labels or key not in LABEL_FIELDS)
    }
    check_keys(given)
    x = _features(given)
    nodes, columns = x.shape
    unread = {name: given[name] for name in FIELDS if name in given}
    found = {}
    if "node_ids" in unread:  # the edges may need them
        found["node_ids"] = _read("node_ids", unread.pop("node_ids"), nodes, "node")
    edge_index = _edge_index(given, nodes, found.get("node_ids"))
    counts = {"node": nodes, "column": columns, "edge": edge_index.shape[1], "class": 0}
    if "y" in unread:
        y = checks.integers("y", unread["y"])
        unread["y"] = y.ravel() if y.shape[1:] in ((), (1,)) else y
    if "class_names" in unread:
        counts["class"] = _count_classes(unread["class_names"])
    if "batch" in unread or any(FIELDS[name].per == "graph" for name in unread):
        batch = _batch(unread.pop("batch", None), nodes, edge_index)
        graphs = int(batch.max()) + 1
        if len(unread.get("y", ())) == nodes != graphs:
            warnings = (*warnings, "batch is ignored: y has a label for each node")
        else:
            found["batch"], counts["graph"] = batch, graphs
    is_set, faults = "batch" in found, {}
    for name, value in unread.items():
        declared = FIELDS[name]
        unit = declared.per if declared.per != "item" else "graph" if is_set else "node"
        try:
            if declared.names_of in found:
                found[name] = _read_names(name, value, found[declared.names_of])
            elif unit in counts and (declared.in_sets or not is_set):
                found[name] = _read(name, value, counts[unit], unit)
        except InvalidGraphError as fault:
            if not declared.ignorable:
                raise
            faults[name] = str(fault)
    if "y" in found and (classes := counts["class"]):
        checks.within("y", found["y"], NO_LABEL, classes - 1, f"class_names has {classes} names")
    return Graph(x, edge_index, warnings=warnings, faults=faults, **found)


def check_shape(name: str, shape: tuple[int, ...], count: int, unit: str) -> None:
    """The field must have ``count`` entries, one per ``unit``."""
    if not FIELDS[name].matrix:
        checks.check_length(name, shape[:1] if shape == (count, 1) else shape, count, unit)
    elif (count,) not in (shape, shape[:-1]):
        raise InvalidGraphError(
            f"{name}: expected {count} rows, one per {unit}, but its shape is {list(shape)}"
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


def sort_names(names: list[str], labels: bool) -> tuple[list[str], tuple[str, ...]]:
    """The names that are fields of the graph, and warnings about the others."""
    keys, warnings = [], []
    for name in names:
        if name in KEYS:
            if labels or name not in LABEL_FIELDS:
                keys.append(name)
        elif name == "test_mask" and labels and "y" in names and "train_mask" not in names:
            warnings.append("test_mask is ignored: give a train_mask to keep nodes out of fit")
        elif meant := near_miss(name):
            if meant not in FIELDS or not (FIELDS[meant].ignorable or meant == "predict_mask"):
                raise InvalidGraphError(f"unknown array {quoted(name)}; did you mean {meant}?")
            warnings.append(f"{quoted(name)} is ignored; did you mean {meant}?")
    return keys, tuple(warnings)


def near_miss(name: str) -> str | None:
    name = name.strip().lower()
    close = difflib.get_close_matches(name[:60], KEYS, n=1, cutoff=0.85)
    return close[0] if close else _OTHER_NAMES.get(name)


def _read(name: str, value: Any, count: int, unit: str) -> Any:
    declared = FIELDS[name]
    if declared.holds in ("ids", "names"):
        names = checks.names(name, value)
        names = checks.unique_names(
            name, names[:, 0] if names.shape == (count, 1) else names, count, unit
        )
        return names if declared.holds == "ids" else tuple(map(str, names.tolist()))
    array = _NUMBER_CHECKS[declared.holds](name, value)
    check_shape(name, array.shape, count, unit)
    if declared.bounds:
        checks.within(name, array, *declared.bounds)
    if not declared.matrix:
        return array.reshape(count)
    if count and not 1 <= (columns := array.size // count) <= MOST_EDGE_FEATURES:
        raise InvalidGraphError(
            f"{name}: it has {columns} columns, but needs from 1 to {MOST_EDGE_FEATURES}"
        )
    return array.reshape(count, -1 if count else 0)


def _read_names(name: str, value: Any, named: np.ndarray) -> tuple[str, ...]:
    """Of a matrix's columns, or of the numbers in a list of types."""
    field, count = FIELDS[name].names_of or "", checks.names(name, value).size
    if named.ndim == 2:
        return _read(name, value, named.shape[1] if len(named) else count, f"column of {field}")
    if count > MOST_TYPES:
        raise InvalidGraphError(f"{name}: it has {count} names, and the most is {MOST_TYPES}")
    checks.within(field, named, NO_TYPE, count - 1, f"{name} has {count} names")
    return _read(name, value, count, "type")


def _features(given: Mapping[str, Any]) -> Features:
    if "x" not in given:
        return compact(_sparse_features(given), claim_memory)
    x = checks.features("x", given["x"])
    check_features("x", x.shape)
    return compact(x, claim_memory)


def _sparse_features(given: Mapping[str, Any]) -> sparse.csr_array:
    shape = checks.one_each("x_shape", checks.integers("x_shape", given["x_shape"]), 2, "axis")
    rows, columns = check_features("x_shape", tuple(shape.tolist()))
    indptr = checks.integers("x_indptr", given["x_indptr"])
    checks.one_each("x_indptr", indptr, rows + 1, "node and one more")
    if indptr[0] != 0 or (indptr[1:] < indptr[:-1]).any():
        raise InvalidGraphError("x_indptr: must start at 0 and never decrease")
    data = checks.features("x_data", given["x_data"])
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
        if np.isinf(x.data).any():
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


def _batch(given: Any, nodes: int, edge_index: np.ndarray) -> np.ndarray:
    """Where none is given, the nodes make one graph."""
    claim_memory(24 * nodes + 17 * edge_index.shape[1])
    if given is None:
        return np.zeros(nodes, dtype=np.int64)
    batch, rule = _read("batch", given, nodes, "node"), "graphs are numbered from 0, with no gaps"
    sizes = np.bincount(checks.within("batch", batch, 0, nodes - 1, rule))
    if not sizes.all():
        raise InvalidGraphError(f"batch: graph {sizes.argmin()} has no node; {rule}")
    one, other = batch[edge_index]
    if (place := checks.first_place(one != other)) is not None:
        raise InvalidGraphError(
            f"batch: edge {place[0]} joins graphs {one[place]} and {other[place]}; "
            "rows are counted through the whole set, not within each graph"
        )
    return batch


def _count_classes(names: Any) -> int:
    if not 1 <= (count := checks.names("class_names", names).size) <= MOST_CLASSES:
        raise InvalidGraphError(f"class_names: expected a list of 1 to {MOST_CLASSES} names")
    return count
