"""What callers give, as request bodies.

Graphs are imported late, since NumPy and SciPy would double the time to import the client.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import orjson
from pydantic import ValidationError

from regraft.clients.connection import Body
from regraft.errors import InvalidInputError, describe_faults
from regraft.schemas import Model, Settings

if TYPE_CHECKING:
    from regraft.graphs.graph import Graph
    from regraft.graphs.objects import GraphLike

NPZ = "application/x-npz"


class _Saveable(Protocol):
    def to_bytes(self) -> bytes: ...


BundleLike: TypeAlias = str | os.PathLike[str] | bytes | _Saveable


def of_bundle(bundle: BundleLike) -> Body:
    if isinstance(bundle, str | os.PathLike):
        bundle = Path(bundle).read_bytes()
    elif hasattr(bundle, "to_bytes"):
        bundle = bundle.to_bytes()
    if not isinstance(bundle, bytes):
        raise InvalidInputError(
            f"a {type(bundle).__name__} is not a bundle; give a .regraft file's path or bytes, "
            "or a model from regraft.fit, regraft.wrap or regraft.load"
        )
    return Body(bundle, "application/octet-stream")


def unlabelled(given: "GraphLike", describe_model: Callable[[], Model]) -> "Graph":
    from regraft.graphs.objects import as_graph
    from regraft.graphs.vocabulary import Vocabulary

    vocabulary = None if _is_arrays(given) else Vocabulary.of(describe_model())
    try:
        return as_graph(given, labels=False, vocabulary=vocabulary)
    except ModuleNotFoundError as fault:
        raise ModuleNotFoundError(
            f"{fault}, which this kind of graph needs; try: pip install pandas pyarrow networkx",
            name=fault.name,
        ) from None


def of_graph(graph: "Graph") -> Body:
    from regraft.graphs.formats import to_npz

    return Body(to_npz(graph), NPZ)


def settings(method: str, gate: Any, class_mix: str | Iterable[float], seed: int) -> Settings:
    try:
        if not isinstance(class_mix, str):
            class_mix = ",".join(str(float(share)) for share in class_mix)
    except (TypeError, ValueError):
        raise InvalidInputError(
            "class_mix: expected unknown, source, or a list of shares"
        ) from None
    try:
        return Settings(method=method, gate=gate, class_mix=class_mix, seed=seed)
    except ValidationError as fault:
        raise InvalidInputError(describe_faults(fault.errors())) from None


def of_labels(
    labels: Iterable[Any], ids: Iterable[Any] | None, sampling: str, describe: Callable[[], Model]
) -> Body:
    if isinstance(labels, Mapping):
        if ids is not None:
            raise InvalidInputError("ids: the keys of the labels are already the ids")
        ids, labels = labels.keys(), labels.values()
    elif ids is None and hasattr(labels, "to_frame") and hasattr(labels, "iloc"):  # a Series
        ids = _ids_in_index(labels)
    fields = {"labels": _listed("labels", labels), "sampling": sampling}
    if ids is not None:
        listed = list(map(_as_id, _listed("ids", ids)))
        fields["node_ids" if describe().task == "nodes" else "graph_ids"] = listed
    return of_fields(**fields)


def of_fields(**fields: Any) -> Body:
    """NaN becomes null."""
    try:
        return Body(orjson.dumps(fields, default=_plain), "application/json")
    except orjson.JSONEncodeError as fault:
        raise InvalidInputError(f"a value cannot be sent: {fault}") from None


def _is_arrays(given: Any) -> bool:
    """Whether it surely has no columns to be read by the model's names."""
    if isinstance(given, str | os.PathLike):
        return Path(given).suffix.lower() == ".npz"
    if isinstance(given, Mapping):
        return "nodes" not in given and _is_arrays([*given.values()])
    if isinstance(given, tuple | list):
        return not any(hasattr(part, "columns") for part in given)
    return hasattr(given, "edge_index")


def _ids_in_index(series: Any) -> Any:
    """Row numbers would pass for ids, and could label the wrong nodes."""
    if type(series.index).__name__ == "RangeIndex" and series.index.name is None:
        raise InvalidInputError(
            "labels: a Series is read by node id, but its index only numbers its rows; pass "
            "ids=, or set_index first, or give .to_numpy() for every node in order"
        )
    return series.index


def _as_id(node: Any) -> Any:
    """As when a graph is read: a tuple or any other object is known by its text."""
    return node if isinstance(node, int | str | float) or hasattr(node, "item") else str(node)


def _listed(field: str, values: Any) -> list[Any]:
    if getattr(values, "shape", ())[1:] == (1,) and hasattr(values, "reshape"):
        values = values.reshape(-1)
    is_flat = getattr(values, "ndim", 1) == 1 and not isinstance(values, str | bytes | set)
    if not (is_flat and isinstance(values, Iterable)):
        raise InvalidInputError(f"{field}: expected a list or one column, with an entry per node")
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _plain(value: Any) -> Any:
    """The scalars of NumPy, torch and pandas."""
    if type(value).__name__ == "NAType":
        return None
    return value.item()
