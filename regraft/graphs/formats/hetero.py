"""PyTorch Geometric's ``HeteroData`` as one graph with types.

Nodes follow the order of the types, and are known as ``type:row``. Each type has columns of its
own, called ``type.0`` and so on, which are missing for every other type.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from regraft.errors import InvalidGraphError
from regraft.graphs import checks
from regraft.graphs.formats.arrays import as_plain
from regraft.graphs.graph import NO_LABEL
from regraft.graphs.vocabulary import listed

RELATION_JOINER = "__"  # as in the names of PyG's own modules

# What a type gets that lacks the field, where another has it.
_OF_NODES = {"y": NO_LABEL, "train_mask": False, "val_mask": False, "predict_mask": False}
_OF_EDGES = {"edge_weight": 1.0}
_UNREAD = ("num_nodes", "test_mask", "x", "edge_index", "edge_attr", "time", "edge_time")


def is_hetero(given: Any) -> bool:
    return hasattr(given, "node_types") and hasattr(given, "to_homogeneous")


def hetero_fields(data: Any, labels: bool) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The keys of a graph, and warnings."""
    nodes = {name: dict(data[name]) for name in data.node_types}
    edges = {RELATION_JOINER.join(key): dict(data[key]) for key in data.edge_types}
    if not any("x" in store for store in nodes.values()):
        raise InvalidGraphError("x: no type of node in the HeteroData has features")
    if any("batch" in store for store in nodes.values()):
        raise InvalidGraphError(
            "batch: a set of HeteroData is not read; convert each to_homogeneous"
        )
    sizes = {name: int(data[name].num_nodes or 0) for name in nodes}
    starts = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
    ends = [_ends(key, data[key], sizes, starts) for key in data.edge_types]
    counts = {name: index.shape[1] for name, index in zip(edges, ends, strict=True)}
    fields: dict[str, Any] = {
        "node_ids": [f"{name}:{row}" for name, size in sizes.items() for row in range(size)],
        "node_type": np.repeat(np.arange(len(sizes)), list(sizes.values())),
        "node_type_names": list(sizes),
        "edge_index": np.hstack([np.zeros((2, 0), np.int64), *ends]),
    }
    fields["x"], fields["feature_names"] = _side_by_side("x", nodes, sizes)
    if edges:
        fields["edge_type"] = np.repeat(np.arange(len(counts)), list(counts.values()))
        fields["edge_type_names"] = list(counts)
    if any("edge_attr" in store for store in edges.values()):
        fields["edge_attr"], fields["edge_feature_names"] = _side_by_side(
            "edge_attr", edges, counts
        )
    wanted = _OF_NODES if labels else {"predict_mask": False}
    fields |= _joined(wanted, nodes, sizes) | _joined(_OF_EDGES, edges, counts)
    for key, stores, lengths in (("time", nodes, sizes), ("edge_time", edges, counts)):
        timed = {name: store.get(key, store.get("time")) for name, store in stores.items()}
        if timed and all(times is not None for times in timed.values()):
            fields |= _joined({key: 0}, {name: {key: timed[name]} for name in timed}, lengths)
    others = [
        f"{name}.{key}"
        for name, store in (nodes | edges).items()
        for key in store
        if key not in (*_OF_NODES, *_OF_EDGES, *_UNREAD)
    ]
    return fields, (f"the HeteroData's {listed(others)} is ignored",) * bool(others)


def _ends(
    key: tuple[str, str, str], store: Any, sizes: Mapping[str, int], starts: Mapping[str, int]
) -> np.ndarray:
    field = f"{RELATION_JOINER.join(key)}.edge_index"
    if "edge_index" not in store:
        raise InvalidGraphError(f"{field}: missing")
    index = checks.integers(field, as_plain(store["edge_index"]))
    if index.size and index.shape[:-1] != (2,):
        raise InvalidGraphError(f"{field}: expected the shape [2, E], not {list(index.shape)}")
    index = index.reshape(2, -1)
    for rows, name in zip(index, key[::2], strict=True):
        size = sizes.get(name, 0)
        checks.within(field, rows, 0, size - 1, f"there are {size} nodes of the type {name}")
    return index + np.array([[starts.get(name, 0)] for name in key[::2]])


def _side_by_side(
    key: str, stores: Mapping[str, Mapping[str, Any]], lengths: Mapping[str, int]
) -> tuple[np.ndarray, list[str]]:
    blocks = {}
    for name, store in stores.items():
        if key in store:
            values = as_plain(store[key])
            values = checks.features(
                f"{name}.{key}", values.toarray() if sparse.issparse(values) else values
            )
            blocks[name] = values[:, None] if values.ndim == 1 else values
            checks.check_length(f"{name}.{key}", values.shape[:1], lengths[name], "row")
    names = [f"{name}.{at}" for name, block in blocks.items() for at in range(block.shape[1])]
    joined, row, column = np.full((sum(lengths.values()), len(names)), np.nan, np.float32), 0, 0
    for name, length in lengths.items():
        if (block := blocks.get(name)) is not None:
            joined[row : row + length, column : column + block.shape[1]] = block
            column += block.shape[1]
        row += length
    return joined, names


def _joined(
    fills: Mapping[str, float], stores: Mapping[str, Mapping[str, Any]], lengths: Mapping[str, int]
) -> dict[str, np.ndarray]:
    def part(name: str, key: str) -> np.ndarray:
        if key not in stores[name]:
            return np.full(lengths[name], fills[key])
        values = checks.numbers(f"{name}.{key}", as_plain(stores[name][key]))
        values = values[:, 0] if values.shape[1:] == (1,) else values
        return checks.one_each(f"{name}.{key}", values, lengths[name], "row")

    present = [key for key in fills if any(key in store for store in stores.values())]
    return {key: np.concatenate([part(name, key) for name in stores]) for key in present}
