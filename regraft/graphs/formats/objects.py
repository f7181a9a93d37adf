"""A graph as its owner has it, in a file or in memory, becomes a ``Graph``."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np

from regraft.errors import InvalidGraphError
from regraft.graphs.formats.arrays import is_frame, of_data, of_frame, of_mapping
from regraft.graphs.formats.hetero import hetero_fields, is_hetero
from regraft.graphs.formats.json_text import from_document, load_object, refuse_archive
from regraft.graphs.formats.keyed import of_archive, of_keys, with_titles
from regraft.graphs.formats.paths import TABLE_SUFFIXES, contents, naming_once, parts_of_name
from regraft.graphs.graph import Graph
from regraft.graphs.layouts import LayoutLike, as_layout
from regraft.graphs.omissions import with_blanked_labels, without_ignored
from regraft.graphs.sources import Sources, sources_of
from regraft.graphs.streams import Period, Window, completed, one_graph, periods_of
from regraft.graphs.tables.draft import Draft, Reading, learn
from regraft.graphs.vocabulary import Vocabulary
from regraft.layout import USUAL


class _Data(Protocol):
    @property
    def x(self) -> Any: ...
    @property
    def edge_index(self) -> Any: ...


class _Network(Protocol):
    def is_multigraph(self) -> bool: ...


class _Frame(Protocol):
    @property
    def iloc(self) -> Any: ...


GraphLike: TypeAlias = (
    str | os.PathLike[str] | Graph | Mapping[str, Any] | tuple[Any, Any] | _Data | _Network | _Frame
)


def as_graph(given: GraphLike, *, labels: bool, vocabulary: Vocabulary | None = None) -> Graph:
    """Nodes keep their order. Without ``labels``, none is read.

    With a model's ``vocabulary``, a table is read as its source was, and ``y`` holds positions in
    its classes. The graph is yet to be conformed.
    """
    with naming_once(_path_of(given)):
        if vocabulary is None:
            draft = read_draft(given, Reading(labels, Vocabulary()))
            return completed(draft, learn([draft], [None], USUAL))
        return one_graph(read_draft(given, Reading(labels, vocabulary)), vocabulary, labels)


def as_periods(
    given: GraphLike, *, labels: bool, vocabulary: Vocabulary, window: Window
) -> list[Period]:
    """As ``as_graph``, but one for each period if the layout has ``by`` and the graph times."""
    with naming_once(_path_of(given)):
        return periods_of(read_draft(given, Reading(labels, vocabulary)), vocabulary, window)


def read_sources(sources: Sequence[GraphLike], layout: LayoutLike | None = None) -> Sources:
    """The labelled sources of one model, whose columns and classes are learnt together."""
    if not sources:
        raise InvalidGraphError("give at least one graph")
    names = [
        _path_of(given) or (f"graph {number}" if len(sources) > 1 else None)
        for number, given in enumerate(sources, start=1)
    ]
    drafts, reading = [], Reading(True, Vocabulary(layout=as_layout(layout)))
    for name, given in zip(names, sources, strict=True):
        with naming_once(name):
            drafts.append(read_draft(given, reading))
    return sources_of(drafts, names, reading.layout)


def as_graphs(sources: Sequence[GraphLike], layout: LayoutLike | None = None) -> list[Graph]:
    return read_sources(sources, layout).graphs


def graph_name(path: str | os.PathLike[str]) -> str:
    """A file's stem, or the whole name of a folder, such as 2024.01."""
    path = Path(os.path.abspath(path))  # noqa: PTH100  (a link is known by its own name)
    return path.name if path.is_dir() else parts_of_name(path)[0]


def is_pyg(given: Any) -> bool:
    return not isinstance(given, Graph) and (_is_pyg_set(given) or hasattr(given, "edge_index"))


def read_draft(given: GraphLike, reading: Reading) -> Draft:
    if not isinstance(given, Graph):
        draft = _read(given, reading)
        return replace(draft, graph=without_ignored(draft.graph, reading.layout))
    graph = given if reading.labels else given.without_labels()
    if reading.layout.no_label and graph.y is not None:
        labels = with_blanked_labels(graph.present("item", "class"), reading.layout.no_label)
        names = labels["class_names"]
        graph = replace(graph, y=labels["y"].astype(np.int64), class_names=names and tuple(names))
    if reading.vocabulary.is_fitted:  # so it has been read once already
        return Draft(graph)
    draft = with_titles(Draft(graph), graph.present())
    return replace(draft, graph=without_ignored(graph, reading.layout))


def _read(given: Any, reading: Reading) -> Draft:
    if isinstance(given, str | os.PathLike):
        return _read_path(Path(given), reading)
    if is_frame(given):
        return of_frame(given, reading)
    if is_hetero(given):
        fields, warnings = hetero_fields(given, reading.labels)
        return of_keys(fields, reading, warnings)
    if hasattr(given, "is_multigraph"):
        from regraft.graphs.tables.networks import of_networkx

        return of_networkx(given, reading)
    if is_pyg(given):
        data = _batched(list(given)) if _is_pyg_set(given) else given
        return of_data(data, reading)
    if isinstance(given, tuple) and len(given) == 2:
        if any(map(_path_of, given)):
            raise InvalidGraphError(
                "a pair of paths is not a graph; give the folder that holds nodes.csv and edges.csv"
            )
        if all(map(is_frame, given)):
            return _read({"nodes": given[0], "edges": given[1]}, reading)
        return of_mapping(
            {"x": given[0], "edges" if is_frame(given[1]) else "adjacency": given[1]}, reading
        )
    if isinstance(given, Mapping):
        if "nodes" in given and "x" not in given and not is_frame(given["nodes"]):
            from regraft.graphs.tables.networks import of_node_link

            return of_node_link(given, reading)
        return of_mapping(given, reading)
    if isinstance(given, list) and any(map(_path_of, given)):
        raise InvalidGraphError("a list of paths is not a graph; pass them as separate arguments")
    raise InvalidGraphError(
        f"a {type(given).__name__} is not a graph; give a path, a PyG Data or dataset, a NetworkX "
        "graph, a data frame, a tuple (nodes, edges) of data frames or (x, adjacency) of matrices, "
        "or a dict"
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


def _read_path(path: Path, reading: Reading) -> Draft:
    path.stat()  # says so if there is none
    suffix = parts_of_name(path)[1]
    if path.is_dir() or suffix in TABLE_SUFFIXES:
        from regraft.graphs.tables.files import read_file, read_folder

        return read_folder(path, reading) if path.is_dir() else read_file(path, reading)
    if suffix in (".graphml", ".xml", ".gml"):
        from regraft.graphs.tables.graphml import read_gml, read_graphml

        return (read_gml if suffix == ".gml" else read_graphml)(contents(path), reading)
    if suffix == ".json":
        return _read_json(contents(path), reading)
    if suffix == ".npz":
        return of_archive(contents(path), reading)
    raise InvalidGraphError(
        "a graph is a file ending in .json, .npz, .graphml, .xml or .gml, a table ending in "
        f"{', '.join(TABLE_SUFFIXES)}, or the folder that holds nodes.csv and edges.csv"
    )


def _read_json(data: bytes, reading: Reading) -> Draft:
    refuse_archive(data)
    # A node-link graph has an object for each node and edge.
    document = load_object(data, "the graph", InvalidGraphError, most_keys=math.inf)
    if "nodes" not in document:
        return of_keys(document, reading, validate=lambda keys: from_document(keys, reading.labels))
    from regraft.graphs.tables.networks import of_node_link

    return of_node_link(document, reading)
