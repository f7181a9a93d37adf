"""A graph as its owner has it, in a file or in memory, becomes a ``Graph``."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np

from regraft.errors import InvalidGraphError, InvalidInputError
from regraft.graphs.arrays import adjacency_fields, data_fields, plain_fields
from regraft.graphs.classes import match_classes, shared_classes
from regraft.graphs.formats import read_graph
from regraft.graphs.graph import Graph
from regraft.graphs.validation import graph_from_fields
from regraft.graphs.vocabulary import Vocabulary


class _Data(Protocol):
    @property
    def x(self) -> Any: ...
    @property
    def edge_index(self) -> Any: ...


class _Network(Protocol):
    def is_multigraph(self) -> bool: ...


GraphLike: TypeAlias = (
    str | os.PathLike[str] | Graph | Mapping[str, Any] | tuple[Any, Any] | _Data | _Network
)


def as_graph(given: GraphLike, *, labels: bool, vocabulary: Vocabulary | None = None) -> Graph:
    """Nodes keep their order. Without ``labels``, none is read.

    With a model's ``vocabulary``, text columns are encoded as it learnt them, and ``y`` holds
    positions in its classes. The graph is yet to be conformed.
    """
    with _naming(given):
        graph = _read(given, labels)
        return match_classes(graph, vocabulary.classes) if vocabulary else graph


def as_graphs(sources: Sequence[GraphLike]) -> list[Graph]:
    """The labelled sources of one model, whose text columns and classes are learnt together."""
    if not sources:
        raise InvalidGraphError("give at least one graph")
    places = [None] if len(sources) == 1 else [f"graph {at + 1}" for at in range(len(sources))]
    graphs = []
    for given, place in zip(sources, places, strict=True):
        with _naming(given, place):
            graphs.append(_read(given, labels=True))
    if any(graph.class_names for graph in graphs):
        classes = shared_classes(graphs)
        for at, (given, place) in enumerate(zip(sources, places, strict=True)):
            with _naming(given, place):
                graphs[at] = match_classes(graphs[at], classes)
    return graphs


def graph_name(path: str | os.PathLike[str]) -> str:
    """A file's stem, or the whole name of a folder, such as 2024.01."""
    path = Path(os.path.abspath(path))  # noqa: PTH100  (a link is known by its own name)
    return path.name if path.is_dir() else path.stem


def _read(given: Any, labels: bool) -> Graph:
    if isinstance(given, Graph):
        return given if labels else given.without_labels()
    if isinstance(given, str | os.PathLike):
        return read_graph(Path(given), labels=labels)
    if hasattr(given, "node_types") and hasattr(given, "to_homogeneous"):
        raise InvalidGraphError(
            "a HeteroData has several types of node, and a model reads one; "
            "pass data.to_homogeneous(), or a Data of the nodes to classify"
        )
    if isinstance(given, tuple | list) and len(given) == 2:
        return _of_mapping({"x": given[0], "adjacency": given[1]}, labels)
    if isinstance(given, Mapping):
        return _of_mapping(given, labels)
    # A dataset shows the attributes of all its graphs run together.
    if hasattr(given, "edge_index") and not hasattr(given, "len"):
        return _of_mapping(data_fields(given), labels)
    raise InvalidGraphError(
        f"a {type(given).__name__} is not a graph; give a path, a PyG Data, a NetworkX graph, "
        "(nodes, edges) data frames, (x, adjacency) matrices, or a dict with x and edge_index"
    )


def _of_mapping(given: Mapping[str, Any], labels: bool) -> Graph:
    plain, warnings = plain_fields(given, labels)
    if given.get("adjacency") is not None:
        if twice := plain.keys() & {"edge_index", "edges", "edge_weight"}:
            raise InvalidGraphError(f"adjacency: give either it or {min(twice)}")
        nodes = graph_from_fields(plain | {"edge_index": np.zeros(0)}, labels=False).num_nodes
        plain |= adjacency_fields(given["adjacency"], nodes)
    return graph_from_fields(plain, labels=labels, warnings=warnings)


@contextmanager
def _naming(given: object, place: str | None = None) -> Iterator[None]:
    name = given if isinstance(given, str | os.PathLike) else place
    try:
        yield
    except InvalidInputError as fault:
        if name is None:
            raise
        raise type(fault)(f"{name}: {fault}") from None
