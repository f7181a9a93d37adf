"""A graph as its owner has it, in a file or in memory, becomes a ``Graph``."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypeVar

from regraft.errors import InvalidGraphError, naming
from regraft.graphs.classes import match_classes, shared_classes, with_rare_classes_told
from regraft.graphs.formats.arrays import data_fields, is_frame, of_mapping
from regraft.graphs.formats.hetero import hetero_fields, is_hetero
from regraft.graphs.formats.json_text import from_document, load_object, refuse_archive
from regraft.graphs.formats.npz import from_npz
from regraft.graphs.graph import Graph
from regraft.graphs.tables.draft import Draft, learn
from regraft.graphs.validation import graph_from_fields
from regraft.graphs.vocabulary import Vocabulary

Result = TypeVar("Result")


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
    with naming(_path_of(given)):
        draft = _read(given, labels)
        if vocabulary is None:
            return draft.finished(learn([draft], [None]))
        return match_classes(draft.finished(vocabulary), vocabulary.classes)


def as_graphs(sources: Sequence[GraphLike]) -> list[Graph]:
    """The labelled sources of one model, whose text columns and classes are learnt together."""
    if not sources:
        raise InvalidGraphError("give at least one graph")
    names = [
        _path_of(given) or (f"graph {number}" if len(sources) > 1 else None)
        for number, given in enumerate(sources, start=1)
    ]

    def each(work: Callable[[Any], Result], things: Sequence[Any]) -> list[Result]:
        results = []
        for name, thing in zip(names, things, strict=True):
            with naming(name):
                results.append(work(thing))
        return results

    drafts = each(lambda given: _read(given, labels=True), sources)
    columns = learn(drafts, names)
    graphs = each(lambda draft: draft.finished(columns), drafts)
    if not any(graph.class_names for graph in graphs):
        return graphs
    classes = shared_classes(graphs)
    return with_rare_classes_told(each(lambda graph: match_classes(graph, classes), graphs))


def graph_name(path: str | os.PathLike[str]) -> str:
    """A file's stem, or the whole name of a folder, such as 2024.01."""
    path = Path(os.path.abspath(path))  # noqa: PTH100  (a link is known by its own name)
    return path.name if path.is_dir() else path.stem


def is_pyg(given: Any) -> bool:
    return not isinstance(given, Graph) and (_is_pyg_set(given) or hasattr(given, "edge_index"))


def _read(given: Any, labels: bool) -> Draft:
    if isinstance(given, Graph):
        return Draft(given if labels else given.without_labels())
    if isinstance(given, str | os.PathLike):
        return _read_path(Path(given), labels)
    if is_hetero(given):
        fields, warnings = hetero_fields(given, labels)
        return Draft(graph_from_fields(fields, labels=labels, warnings=warnings))
    if hasattr(given, "is_multigraph"):
        from regraft.graphs.tables.networks import of_networkx

        return of_networkx(given, labels)
    if is_pyg(given):
        data = _batched(list(given)) if _is_pyg_set(given) else given
        return of_mapping(data_fields(data), labels)
    if isinstance(given, tuple) and len(given) == 2:
        if any(map(_path_of, given)):
            raise InvalidGraphError(
                "a pair of paths is not a graph; give the folder that holds nodes.csv and edges.csv"
            )
        if all(map(is_frame, given)):
            return _read({"nodes": given[0], "edges": given[1]}, labels)
        return of_mapping(
            {"x": given[0], "edges" if is_frame(given[1]) else "adjacency": given[1]}, labels
        )
    if isinstance(given, Mapping):
        if "nodes" in given and "x" not in given and not is_frame(given["nodes"]):
            from regraft.graphs.tables.networks import of_node_link

            return of_node_link(given, labels)
        return of_mapping(given, labels)
    if isinstance(given, list) and any(map(_path_of, given)):
        raise InvalidGraphError("a list of paths is not a graph; pass them as separate arguments")
    raise InvalidGraphError(
        f"a {type(given).__name__} is not a graph; give a path, a PyG Data or dataset, a NetworkX "
        "graph, a tuple (nodes, edges) of data frames or (x, adjacency) of matrices, or a dict"
    )


def _is_pyg_set(given: Any) -> bool:
    """Several ``Data``, a dataset, or a part of one as ``random_split`` makes it."""
    if isinstance(given, list | tuple):
        return {hasattr(g, "to_dict") and hasattr(g, "edge_index") for g in given} == {True}
    return hasattr(given, "len") or (hasattr(given, "dataset") and hasattr(given, "indices"))


def _batched(graphs: list[Any]) -> Any:
    from torch_geometric.data import Batch

    try:
        return Batch.from_data_list(graphs)
    except (KeyError, RuntimeError, IndexError, TypeError) as fault:
        raise InvalidGraphError(f"the graphs do not make one set: {fault!r:.200}") from None


def _path_of(given: object) -> str | None:
    return os.fspath(given) if isinstance(given, str | os.PathLike) else None


def _read_path(path: Path, labels: bool) -> Draft:
    path.stat()  # says so if there is none
    suffix = path.suffix.lower()
    if path.is_dir():
        from regraft.graphs.tables.files import read_folder

        return read_folder(path, labels)
    if suffix == ".graphml":
        from regraft.graphs.tables.graphml import read_graphml

        return read_graphml(path.read_bytes(), labels)
    if suffix == ".json":
        return _read_json(path.read_bytes(), labels)
    if suffix == ".npz":
        return Draft(from_npz(path.read_bytes(), labels))
    raise InvalidGraphError(
        "a graph is a file ending in .json, .npz or .graphml, "
        "or the folder that holds nodes.csv and edges.csv (or .parquet)"
    )


def _read_json(data: bytes, labels: bool) -> Draft:
    refuse_archive(data)
    # A node-link graph has an object for each node and edge.
    document = load_object(data, "the graph", InvalidGraphError, most_keys=math.inf)
    if "nodes" not in document:
        return Draft(from_document(document, labels))
    from regraft.graphs.tables.networks import of_node_link

    return of_node_link(document, labels)
