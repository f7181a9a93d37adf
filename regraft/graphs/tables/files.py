"""A CSV or Parquet file as a table."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from regraft.errors import InvalidGraphError
from regraft.graphs.tables.csv_text import read_csv
from regraft.graphs.tables.frames import frame_table
from regraft.graphs.tables.table import Table

SUFFIXES = (".csv", ".parquet")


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
