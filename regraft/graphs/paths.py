"""Which reader a file or a folder needs."""

import math
from pathlib import Path

from regraft.errors import InvalidGraphError
from regraft.graphs.draft import Draft
from regraft.graphs.formats import from_document, from_npz, refuse_archive
from regraft.graphs.json_text import load_object


def read_path(path: Path, labels: bool) -> Draft:
    path.stat()  # says so if there is none
    suffix = path.suffix.lower()
    if path.is_dir():
        from regraft.graphs.tables.folders import read_folder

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
