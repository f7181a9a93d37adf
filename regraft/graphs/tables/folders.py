"""A folder that holds a file of nodes and a file of edges, as CSV or Parquet."""

from pathlib import Path

from regraft.errors import InvalidGraphError
from regraft.graphs.draft import Draft
from regraft.graphs.tables.drafts import of_tables
from regraft.graphs.tables.files import SUFFIXES, file_table


def read_folder(folder: Path, labels: bool) -> Draft:
    nodes, edges = _find(folder, "nodes"), _find(folder, "edges")
    return of_tables(file_table(nodes, ["id"]), file_table(edges, ["source", "target"]), labels)


def _find(folder: Path, stem: str) -> Path:
    names = [stem + suffix for suffix in SUFFIXES]
    found = sorted(path for path in folder.iterdir() if path.name.lower() in names)
    if not found:
        raise InvalidGraphError(f"the folder holds neither {' nor '.join(names)}")
    if len(found) > 1:
        raise InvalidGraphError(f"the folder holds {found[0].name} and {found[1].name}; keep one")
    return found[0]
