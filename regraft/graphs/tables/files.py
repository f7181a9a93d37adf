"""CSV and Parquet files as tables, and a folder with one of nodes and one of edges as a graph."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from regraft.errors import InvalidGraphError
from regraft.graphs.tables.csv_text import read_csv
from regraft.graphs.tables.draft import Draft
from regraft.graphs.tables.edges import of_tables
from regraft.graphs.tables.table import Table, frame_table

SUFFIXES = (".csv", ".parquet")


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


def file_table(path: Path, required: Sequence[str]) -> Table:
    if path.suffix.lower() == ".csv":
        return read_csv(path.name, path.read_bytes(), required)
    from pyarrow import parquet

    try:
        # By way of pandas, which keeps an index such as the ids in the file's metadata.
        frame = parquet.read_table(path.resolve()).to_pandas()
    except (pa.ArrowException, OSError, ValueError) as fault:
        raise InvalidGraphError(f"{path.name} cannot be read as Parquet: {fault!s:.200}") from None
    table = frame_table(path.name, frame)
    table.place = lambda at: f"row {at + 1}"
    return table
