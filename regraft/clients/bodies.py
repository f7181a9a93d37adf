"""What callers give, as request bodies.

Graphs are imported late, since NumPy and SciPy would double the time to import the client.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import orjson

from regraft.clients.connection import Body
from regraft.errors import InvalidGraphError, InvalidInputError
from regraft.schemas import Model

if TYPE_CHECKING:
    from regraft.graphs.formats.objects import GraphLike
    from regraft.graphs.graph import Graph

NPZ = "application/x-npz"
_PLAIN_FIELDS = {"node_ids", "batch", "graph_ids", "edge_weight"}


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
    from regraft.graphs.formats.objects import as_graph
    from regraft.graphs.graph import Graph
    from regraft.graphs.inputs import match_inputs
    from regraft.graphs.vocabulary import Vocabulary

    if isinstance(given, Graph) and not given.faults:  # which has been read for this model
        return given.without_labels()
    with needing_table_libraries():
        if _is_arrays(given):
            # Most need nothing from the model's layout, and so no request for it.
            with suppress(InvalidGraphError):
                graph = as_graph(given, labels=False)
                if not graph.faults and graph.present().keys() <= _PLAIN_FIELDS:
                    return graph
        model = describe_model()
        graph = as_graph(given, labels=False, vocabulary=Vocabulary.of(model))
    # The server would never learn of a field that could not be read.
    return match_inputs(graph, model.inputs) if graph.faults else graph


@contextmanager
def needing_table_libraries() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as fault:
        raise ModuleNotFoundError(
            f"{fault}, which this kind of input needs; try: pip install pandas pyarrow networkx",
            name=fault.name,
        ) from None


def of_graph(graph: "Graph") -> Body:
    from regraft.graphs.formats import to_npz

    return Body(to_npz(graph), NPZ)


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


def _plain(value: Any) -> Any:
    """The scalars of NumPy, torch and pandas."""
    if type(value).__name__ == "NAType":
        return None
    return value.item()
