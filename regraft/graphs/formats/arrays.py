"""A graph's keys with Python values: lists, arrays, tensors, sparse matrices or data frames.

They are known by their methods, not by imports, and are copied, so that neither side can change
what the other holds. The readers of tables are imported late, since they need PyArrow.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs import checks
from regraft.graphs.formats.keyed import of_keys, with_titles
from regraft.graphs.graph import EDGE_FIELDS, FIELDS, Graph
from regraft.graphs.omissions import with_blanked_labels, without_ignored_keys
from regraft.graphs.tables.draft import Draft, Reading
from regraft.graphs.validation import CSR_KEYS, KEYS, sort_names
from regraft.graphs.vocabulary import is_among

_EDGE_KEYS = ("adjacency", "edges", "edge_index", *EDGE_FIELDS)
_BY_NODE = (*(name for name in FIELDS if FIELDS[name].per in ("node", "item")), "adjacency")
_LARGEST = np.finfo(np.float32).max


def is_frame(value: Any) -> bool:
    return hasattr(value, "iloc") and hasattr(value, "columns")


def of_mapping(given: Mapping[str, Any], reading: Reading) -> Draft:
    keys, given = list(given), without_ignored_keys(given, reading.layout)
    given = {key: value for key, value in given.items() if value is not None}
    if is_frame(given.get("edge_index")):
        raise InvalidGraphError("edge_index: a data frame of edges goes under edges")
    if "adjacency" not in given and not is_frame(given.get("edges")):
        return with_titles(_of_fields(given, reading), keys)
    key, *others = (key for key in _EDGE_KEYS if key in given)
    if others:
        raise InvalidGraphError(f"{others[0]}: the edges and their weights are given in {key}")
    if key == "adjacency":
        size = {"num_nodes": shape[0]} if (shape := getattr(given[key], "shape", ())) else {}
        draft = _of_fields(size | given | {"edges": []}, reading)
        return with_titles(replace(draft, graph=_with_adjacency(draft.graph, given[key])), keys)
    from regraft.graphs.tables.assembly import of_edge_list
    from regraft.graphs.tables.edges import with_edges
    from regraft.graphs.tables.roles import as_edges, titles_of
    from regraft.graphs.tables.table import frame_table

    table = frame_table(key, given[key], reading.layout)
    if given.keys() == {key}:
        return of_edge_list(table, reading)
    draft = _of_fields(given | {"edges": []}, reading)
    titles = (*draft.titles, *titles_of([as_edges(table, reading)], "edge"))
    return with_titles(replace(with_edges(draft, table, reading), titles=titles), keys)


def of_frame(frame: Any, reading: Reading) -> Draft:
    """One table, as in a file."""
    from regraft.graphs.tables.assembly import is_edge_list, of_edge_list, of_lone_nodes
    from regraft.graphs.tables.roles import frame_as_nodes
    from regraft.graphs.tables.table import frame_table

    if is_edge_list(list(map(str, [*frame.columns, *frame.index.names])), reading):
        return of_edge_list(frame_table("edges", frame, reading.layout), reading)
    return of_lone_nodes(frame_as_nodes("nodes", frame, reading), reading)


def _of_fields(given: dict[str, Any], reading: Reading) -> Draft:
    key, no_label = "nodes" if is_frame(given.get("nodes")) else "x", reading.layout.no_label
    frame = given.pop(key) if is_frame(given.get(key)) else None
    count = given.get("num_nodes") or (None if "batch" in given else _length(given.get("y")))
    fields, warnings = _plain_fields(given, reading.labels)
    if _holds_text(fields.get("y")):
        from regraft.graphs.tables.labels import named_labels

        named, more = named_labels(fields.pop("y"), no_label)
        fields, warnings = _joined(fields, named, "y, as names"), warnings + more
    if frame is None:
        return of_keys(fields, reading, warnings, nodes=count)
    from regraft.graphs.tables.assembly import of_tables
    from regraft.graphs.tables.roles import frame_as_nodes

    _check_alignment(frame, given)
    nodes = frame_as_nodes(key, frame, reading)
    return of_tables([nodes], [], reading, with_blanked_labels(fields, no_label)).warning(*warnings)


def _length(values: Any) -> int | None:
    is_sized = isinstance(values, list | tuple) or getattr(values, "ndim", 0) > 0
    return len(values) if is_sized else None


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


def _plain_fields(given: Mapping[str, Any], labels: bool) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The fields as ``graph_from_fields`` takes them, and warnings about those left out."""
    present = [key for key in given if isinstance(key, str)]
    keys, warnings = sort_names(present, labels)
    plain = {key: value for key in keys if (value := as_plain(given[key])) is not None}
    if sparse.issparse(plain.get("x")) and plain["x"].ndim == 2:
        rows = sparse.csr_array(plain.pop("x"))
        plain |= zip(CSR_KEYS, (rows.data, rows.indices, rows.indptr, [*rows.shape]), strict=True)
    for key, value in plain.items():
        if sparse.issparse(value):
            raise InvalidGraphError(
                f"{key}: only a two-dimensional x and adjacency may be sparse matrices"
            )
    return plain, warnings


def _with_adjacency(graph: Graph, adjacency: Any) -> Graph:
    """Entry ``[i, j]`` is the weight of the edge from i to j, as in SciPy and NetworkX."""
    matrix, nodes = as_plain(adjacency), graph.num_nodes
    if not sparse.issparse(matrix):
        matrix = checks.finite_floats("adjacency", matrix)
    if matrix.shape != (nodes, nodes):
        raise InvalidGraphError(
            f"adjacency: expected the shape [{nodes}, {nodes}], not {list(matrix.shape)}; "
            "a list of edges goes under edge_index or edges, in a dict"
        )
    entries = sparse.coo_array(sparse.csr_array(matrix))
    weights = checks.numbers("adjacency", entries.data)
    if (place := checks.first_place(~((weights >= 0) & (weights <= _LARGEST)))) is not None:
        raise InvalidGraphError(
            f"adjacency[{entries.row[place]}][{entries.col[place]}] is {weights[place]}, "
            "but a weight is finite and not negative"
        )
    edge_index = np.array([entries.row, entries.col], dtype=np.int64)
    return replace(graph, edge_index=edge_index, edge_weight=weights.astype(np.float32))


def of_data(data: Any, reading: Reading) -> Draft:
    """PyG's ``from_networkx`` leaves the edges' weights in ``weight``."""
    fields, said = data_fields(data), []
    keys = list(fields)
    name = reading.layout.weight if reading.layout.weight in fields else "weight"
    if name in fields and name != "edge_weight" and not is_among(name, reading.layout.ignore):
        edges = getattr(fields.get("edge_index"), "shape", (None,))[-1]
        if "edge_weight" in fields:
            said.append(f"{quoted(name)} is ignored: edge_weight holds the weights")
            del fields[name]
        elif tuple(getattr(fields[name], "shape", ())) in ((edges,), (edges, 1)):
            said += [f"{quoted(name)} is read as edge_weight"] * (name != reading.layout.weight)
            fields["edge_weight"] = fields.pop(name)
    return with_titles(of_mapping(fields, reading).warning(*said), keys)


def data_fields(data: Any) -> dict[str, Any]:
    """The attributes of a PyTorch Geometric ``Data``, or of something shaped like it."""
    if hasattr(data, "to_dict"):
        found = dict(data.to_dict())
    else:
        found = {key: getattr(data, key, None) for key in (*KEYS, "edge_attr", "adj_t")}
    found = {key: value for key, value in found.items() if value is not None}
    if "adj_t" in found and "edge_index" not in found:
        found.pop("edge_weight", None)  # which `ToSparseTensor` has put in the matrix
        found["adjacency"] = as_plain(found["adj_t"]).T
    return found


def as_plain(value: Any) -> Any:
    """A SciPy matrix, a NumPy array, or lists of Python values."""
    if hasattr(value, "to_scipy"):  # torch-sparse
        return value.to_scipy(layout="coo").copy()
    if hasattr(value, "detach"):
        return _of_tensor(value.detach().cpu())
    if sparse.issparse(value):
        return value.copy()
    if type(value).__name__ == "NAType":  # pandas' own None
        return None
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ma.MaskedArray):
        return value.tolist()  # with None where it is masked
    if hasattr(value, "__array__"):
        array = np.array(np.asarray(value))
        return array if array.dtype.kind in "biufSU" else as_plain(array.tolist())
    if isinstance(value, list | tuple | range):
        is_plain = set(map(type, value)) <= {int, float, str, bool}
        return list(value if is_plain else map(as_plain, value))
    return value


def _of_tensor(tensor: Any) -> Any:
    if tensor.is_floating_point() and tensor.element_size() < 4:  # NumPy has no bfloat16
        tensor = tensor.float()
    if "sparse" not in str(tensor.layout):
        return as_plain(np.asarray(tensor)) if tensor.ndim else tensor.item()
    entries = tensor.to_sparse_coo().coalesce()
    if entries.ndim != 2 or entries.dense_dim():
        return _of_tensor(entries.to_dense())
    places = tuple(entries.indices().numpy())
    return sparse.coo_array((entries.values().numpy(), places), tuple(entries.shape), copy=True)
