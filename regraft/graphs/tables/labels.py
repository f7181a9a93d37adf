"""A column of labels, which are names even where they are numbers."""

from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regraft.errors import quoted
from regraft.graphs.classes import are_numbers, ordered
from regraft.graphs.graph import MOST_CLASSES, NO_LABEL
from regraft.graphs.tables.table import MISSING, Table, column_of, matches
from regraft.graphs.vocabulary import folded, whole


def distinct_labels(table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The names, and each row's place among them. An empty cell, -1, or NA among numbers is ""."""
    cells = table.text(name)
    table.refuse(name, matches(cells, r"[\x00\r\n]"), "is not one line of text")
    distinct = pc.unique(cells)
    codes = np.asarray(pc.index_in(cells, distinct))
    labels = np.array(
        [whole(normalize("NFC", label)) for label in distinct.to_pylist()], dtype=object
    )
    where = f"{table.name}, column {quoted(name)}"
    missing = matches(distinct, MISSING)
    if are_numbers(labels[~missing]):
        labels[missing] = ""
    elif doubtful := [label for label in labels[missing] if label]:
        table.warnings.append(
            f"{where}: {quoted(doubtful[0])} is read as a class; for no label, leave the cell empty"
        )
    if (negative := labels == str(NO_LABEL)).any():
        table.warnings.append(f"{where}: -1 is read as no label; if it is a class, rename it")
        labels[negative] = ""
    return labels, codes


def label_fields(table: Table, name: str) -> dict[str, Any]:
    """``y`` and ``class_names``."""
    labels, codes = distinct_labels(table, name)
    spellings: dict[str, str] = {}
    for at, label in enumerate(labels):
        if (first := spellings.setdefault(folded(label), label)) != label:
            table.refuse(name, codes == at, f"is written {quoted(first)} elsewhere; choose one way")
    if len(names := set(labels) - {""}) > MOST_CLASSES:
        raise table.fault(
            f"the column {quoted(name)} names {len(names)} classes, and the most is {MOST_CLASSES}"
        )
    classes = ordered(names)
    numbers = pc.index_in(pa.array(labels, pa.string()), pa.array(classes, pa.string()))
    return {"y": np.asarray(numbers.fill_null(NO_LABEL))[codes], "class_names": [*classes] or None}


def named_labels(y: Any) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The same fields of a list of names, and warnings."""
    table = Table("y", len(y), lambda at: f"item {at}").add([("y", column_of(y))])
    return label_fields(table, "y"), tuple(table.warnings)
