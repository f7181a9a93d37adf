"""Graphs as JSON and ``.npz``, in files and in request bodies."""

import difflib
from collections.abc import Callable
from typing import Any

import numpy as np

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs import shapes
from regraft.graphs.archives import ArrayArchive, write_arrays
from regraft.graphs.graph import Graph
from regraft.graphs.json_text import load_object
from regraft.graphs.validation import KEYS, LABEL_KEYS, check_keys, graph_from_fields
from regraft.graphs.zips import ZIP_SIGNATURE
from regraft.limits import claim_memory

JSON = "application/json"
NPZ = "application/x-npz"

_UNUSABLE_STRUCTURE = ("edge_attr", "edge_type", "node_type")
_OTHER_NAMES = {
    **dict.fromkeys(("weight", "weights", "edge_w"), "edge_weight"),
    **dict.fromkeys(("id", "ids"), "node_ids"),
}


def from_json(data: bytes, labels: bool = True) -> Graph:
    refuse_archive(data)
    return from_document(load_object(data, "the graph", InvalidGraphError), labels)


def refuse_archive(data: bytes) -> None:
    if data.startswith(ZIP_SIGNATURE):
        raise InvalidGraphError(
            f"the graph is an archive, not JSON; send it as {NPZ}, or name it .npz"
        )


def from_document(document: dict[str, Any], labels: bool) -> Graph:
    if "nodes" in document:
        raise InvalidGraphError(
            "unknown key 'nodes'; send a node-link graph with `regraft send` or the Python client"
        )
    for key in document:
        if key not in KEYS:
            key = key[:100]
            meant = _near_miss(key)
            hint = f"did you mean {meant}?" if meant else f"the keys are {', '.join(KEYS)}"
            raise InvalidGraphError(f"unknown key {quoted(key)}; {hint}")
    return graph_from_fields(document, labels=labels)


def from_npz(data: bytes, labels: bool = True) -> Graph:
    return from_archive(ArrayArchive(data), labels)


def from_archive(archive: ArrayArchive, labels: bool = True) -> Graph:
    """Shapes are checked and memory is claimed by the headers, before the arrays are read."""
    keys, warnings = sort_names(archive.names, labels)
    headers = {key: archive.header(key) for key in keys}
    shapes.refuse_excess(headers, extent_of(archive))
    claim_memory(sum(shapes.checking_bytes(key, header) for key, header in headers.items()))
    arrays = archive.read_all(headers)
    return graph_from_fields(arrays, labels=labels, warnings=warnings)


def extent_of(archive: ArrayArchive) -> shapes.Extent:
    check_keys(archive.names)
    return shapes.declared_extent(archive)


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
        elif meant := _near_miss(name):
            raise InvalidGraphError(f"unknown array {quoted(name)}; did you mean {meant}?")
    return keys, tuple(warnings)


def to_npz(graph: Graph, **extra: np.ndarray) -> bytes:
    x = graph.x
    arrays: dict[str, Any] = (
        {"x": x}
        if isinstance(x, np.ndarray)
        else {
            "x_data": x.data,
            "x_indices": x.indices.astype(np.int32),
            "x_indptr": x.indptr.astype(np.int64),
            "x_shape": x.shape,
        }
    )
    arrays |= {
        "edge_index": graph.edge_index,
        "edge_weight": graph.edge_weight,
        "node_ids": None if graph.node_ids is None else storable_ids(graph.node_ids),
        "batch": graph.batch,
        "graph_ids": None if graph.graph_ids is None else storable_ids(graph.graph_ids),
        "feature_names": graph.feature_names,
        "y": graph.y,
        "class_names": graph.class_names,
        "train_mask": graph.train_mask,
        "val_mask": graph.val_mask,
        "environment": graph.environment,
        **extra,
    }
    return write_arrays({k: np.ascontiguousarray(v) for k, v in arrays.items() if v is not None})


def storable_ids(node_ids: np.ndarray) -> np.ndarray:
    """An array holds one type without pickling, so mixed ids all become text."""
    return node_ids.astype(str) if node_ids.dtype == object else node_ids


_READERS: dict[str, Callable[[bytes, bool], Graph]] = {JSON: from_json, NPZ: from_npz}


def decode_graph(data: bytes, media_type: str | None, *, labels: bool) -> Graph:
    """Read a request body. Many clients name no format, or a default one of their own."""
    if media_type not in _READERS:
        media_type = NPZ if data.startswith(ZIP_SIGNATURE) else JSON
    return _READERS[media_type](data, labels)


def _near_miss(name: str) -> str | None:
    name = name.strip().lower()
    close = difflib.get_close_matches(name[:60], KEYS, n=1, cutoff=0.85)
    return close[0] if close else _OTHER_NAMES.get(name)
