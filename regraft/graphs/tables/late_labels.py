"""A table of ids and their labels, as an audit hands it back."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from regraft.errors import InvalidInputError, quoted
from regraft.graphs.spreadsheets import as_written
from regraft.graphs.tables.csv_text import read_csv
from regraft.graphs.tables.files import SUFFIXES, file_table
from regraft.graphs.tables.labels import distinct_labels
from regraft.graphs.tables.nodes import unique_ids
from regraft.graphs.tables.table import Table, frame_table
from regraft.graphs.vocabulary import listed, positions
from regraft.schemas import Classified


def read_late_labels(
    given: Any, classes: Sequence[str], task: Classified
) -> tuple[list[str | None], list[int | str], tuple[str, ...]]:
    """The class names, ids and warnings of a file, a data frame or the bytes of a CSV."""
    table = _table(given)
    if not table.rows:
        raise table.fault("it has no row")
    key = (task == "graphs" and table.find("graph")) or table.require("id")
    ids, column = unique_ids(table, key), table.require("label")
    labels, codes = distinct_labels(table, column)
    names = np.array([None if at is None else classes[at] for at in positions(labels, classes)])
    unknown = np.array(
        [bool(label) and name is None for label, name in zip(labels, names, strict=True)]
    )
    table.refuse(column, unknown[codes], f"is not one of the model's classes: {listed(classes)}")
    given_ids = [as_written(one) if isinstance(one, str) else one for one in ids.tolist()]
    return names[codes].tolist(), given_ids, tuple(table.warnings)


def _table(given: Any) -> Table:
    if isinstance(given, bytes):
        return read_csv("labels", given, ["label"])
    if not isinstance(given, str | os.PathLike):
        return frame_table("labels", given)
    if Path(given).suffix.lower() not in SUFFIXES:
        raise InvalidInputError(
            f"labels: {quoted(os.fspath(given))} is not a file ending in {' or '.join(SUFFIXES)}"
        )
    return file_table(Path(given), ["label"])
