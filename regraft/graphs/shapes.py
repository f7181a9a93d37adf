"""The shapes that a graph's fields may have, and what an archive's headers say it will cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

import numpy as np

from regraft.errors import InvalidGraphError
from regraft.graphs import fields
from regraft.graphs.archives import ArrayArchive, Header
from regraft.limits import check_limit, claim_memory

MOST_FEATURES = 2**22

_FLOAT_KEYS = ("x", "x_data", "edge_weight")
_NAME_KEYS = ("edges", "node_ids", "graph_ids", "feature_names", "class_names")


@dataclass(frozen=True)
class Extent:
    nodes: int
    features: int
    edges: int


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


def declared_extent(archive: ArrayArchive) -> Extent:
    """By the headers and ``x_shape``, of an archive that has passed ``check_keys``."""
    if "x" in archive.names:
        nodes, features = check_features("x", archive.header("x").shape)
    else:
        header = archive.header("x_shape")
        fields.check_length("x_shape", header.shape, 2, "axis")
        claim_memory(checking_bytes("x_shape", header))
        axes = fields.integers("x_shape", archive.read("x_shape"))
        nodes, features = check_features("x_shape", tuple(axes.tolist()))
    key = "edges" if "edges" in archive.names else "edge_index"
    return Extent(nodes, features, check_edges(key, archive.header(key).shape))


def refuse_excess(headers: Mapping[str, Header], extent: Extent) -> None:
    """Refuse arrays that are longer than the graph has a use for. Shorter ones cost little."""
    if "graph_ids" in headers and (ids := headers["graph_ids"].size) > extent.nodes:
        raise InvalidGraphError(f"graph_ids: {extent.nodes} nodes cannot make {ids} graphs")
    expected = {
        **dict.fromkeys(("node_ids", "y", "train_mask", "val_mask"), (extent.nodes, "node")),
        **dict.fromkeys(("environment", "batch"), (extent.nodes, "node")),
        "feature_names": (extent.features, "column"),
        "edge_weight": (extent.edges, "edge"),
        "x_indptr": (extent.nodes + 1, "node and one more"),
    }
    if "x_data" in headers and "x_indices" in headers:
        expected["x_data"] = (headers["x_indices"].size, "entry of x_indices")
        expected["x_indices"] = (headers["x_data"].size, "entry of x_data")
    for key, (count, unit) in expected.items():
        if key in headers and headers[key].size > count:
            fields.check_length(key, headers[key].shape, count, unit)


def checking_bytes(key: str, header: Header) -> int:
    """The memory for checking and widening an array, as far as its values play no part."""
    dtype = header.dtype
    if dtype.kind in "SU":
        # Masks over its characters, then a native copy without spare padding.
        return header.size * 24 + header.nbytes * (6 if dtype.kind == "S" else 2)
    if key in _FLOAT_KEYS:
        copies = (dtype != np.float32) + header.fortran_order
        return header.size * (4 * copies + 2)
    rounding = 2 * dtype.itemsize + 8 * (key in _NAME_KEYS) if dtype.kind in "uf" else 0
    return header.size * (rounding + 8 * (dtype != np.int64) + 3)
