"""A table of ids and their labels, as an audit hands it back."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from regraft.errors import InvalidInputError, quoted
from regraft.graphs.formats.paths import TABLE_SUFFIXES, parts_of_name
from regraft.graphs.spreadsheets import as_written
from regraft.graphs.tables.csv_text import read_csv
from regraft.graphs.tables.dialects import in_plain_words, plain_name
from regraft.graphs.tables.files import file_table
from regraft.graphs.tables.headers import Expected
from regraft.graphs.tables.ids import one_row_each
from regraft.graphs.tables.labels import condition_classes, distinct_labels, outcomes
from regraft.graphs.tables.table import Table, frame_table
from regraft.graphs.vocabulary import is_among, listed, positions
from regraft.layout import USUAL, Layout
from regraft.schemas import Classified


def read_late_labels(
    given: Any, classes: Sequence[str], task: Classified, layout: Layout | None = None
) -> tuple[list[str | None], list[int | str], tuple[str, ...]]:
    """The class names, ids and warnings of a file, a data frame or the bytes of a CSV.

    Its columns are those that the source had by its ``layout``, or else ``id`` and ``label``.
    """
    layout = layout or USUAL
    titles = list(filter(None, [layout.label, layout.condition and layout.condition.column]))
    table = _table(given, [*titles, "label"], layout)
    if not table.rows:
        raise table.fault("it has no row")
    in_plain_words(table)
    key = (task == "graphs" and table.find("graph")) or (layout.id and table.named(layout.id))
    table, ids, _ = one_row_each(
        table, key or table.roles.get("id") or table.require("id"), layout.repeats
    )
    column = next(filter(None, map(table.named, titles)), None) or table.require("label")
    condition = layout.condition
    if (
        condition
        and is_among(column, [condition.column])
        and not _names_classes(table, column, classes)
    ):
        labels = np.array([*condition_classes(condition), ""])
        codes = outcomes(table, column, condition, layout.no_label)
    else:
        labels, codes = distinct_labels(table, column, layout.no_label)
    names = np.array([None if at is None else classes[at] for at in positions(labels, classes)])
    unknown = np.array(
        [bool(label) and name is None for label, name in zip(labels, names, strict=True)]
    )
    table.refuse(column, unknown[codes], f"is not one of the model's classes: {listed(classes)}")
    given_ids = [as_written(one) if isinstance(one, str) else one for one in ids.tolist()]
    return names[codes].tolist(), given_ids, tuple(table.warnings)


def _names_classes(table: Table, column: str, classes: Sequence[str]) -> bool:
    return None not in positions(set(table.text(column).to_pylist()) - {""}, classes)


def _table(given: Any, titles: list[str], layout: Layout) -> Table:
    expected = Expected(
        " or ".join(dict.fromkeys(titles[-2:])),
        lambda row: any(is_among(title, map(plain_name, row)) for title in titles),
    )
    if isinstance(given, bytes):
        return read_csv("labels", given, expected)
    if not isinstance(given, str | os.PathLike):
        return frame_table("labels", given, layout)
    if parts_of_name(Path(given))[1] not in TABLE_SUFFIXES:
        raise InvalidInputError(
            f"labels: {quoted(os.fspath(given))} is not a file ending in .csv or .parquet"
        )
    return file_table(Path(given), expected, layout)
