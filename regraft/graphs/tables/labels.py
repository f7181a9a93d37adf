"""A column of labels, which are names even where they are numbers."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regraft.errors import quoted
from regraft.graphs.classes import are_numbers, ordered
from regraft.graphs.graph import MOST_CLASSES, NO_LABEL
from regraft.graphs.tables.lists import words_of
from regraft.graphs.tables.numbers import read_numbers
from regraft.graphs.tables.table import MISSING, Table, column_of, holds_lists, matches
from regraft.graphs.vocabulary import folded, listed, whole
from regraft.layout import Condition

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def distinct_labels(
    table: Table, name: str, no_label: Sequence[str] = ()
) -> tuple[np.ndarray, np.ndarray]:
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
    if no_label:
        labels[blanked := _are_among(labels, no_label)] = ""
        missing = missing | blanked
    if are_numbers(labels[~missing]):
        labels[missing] = ""
    elif doubtful := [label for label in labels[missing] if label]:
        table.warnings.append(
            f"{where}: {quoted(doubtful[0])} is read as a class; for no label, leave the cell "
            "empty or give --no-label"
        )
    if (negative := labels == str(NO_LABEL)).any():
        table.warnings.append(f"{where}: -1 is read as no label; if it is a class, rename it")
        labels[negative] = ""
    return labels, codes


def label_fields(table: Table, name: str, no_label: Sequence[str] = ()) -> dict[str, Any]:
    """``y`` and ``class_names``."""
    labels, codes = distinct_labels(table, name, no_label)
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


def named_labels(y: Any, no_label: Sequence[str]) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The same fields of a list of names, and warnings."""
    table = Table("y", len(y), lambda at: f"item {at}").add([("y", column_of(y))])
    return label_fields(table, "y", no_label), tuple(table.warnings)


def condition_classes(condition: Condition) -> tuple[str, str]:
    """The second is that of the rows which meet it."""
    is_word = condition.operator == "=" and not are_numbers([condition.value])
    name = condition.value if is_word else str(condition)
    return f"not {name}", name


def outcomes(table: Table, name: str, condition: Condition, no_label: Sequence[str]) -> np.ndarray:
    """1 where a cell meets the condition, 0 where it does not, and NO_LABEL where it is missing."""
    cells, wanted = table.text(name), condition.value.split("|")
    distinct = pc.unique(cells)
    codes, values = np.asarray(pc.index_in(cells, distinct)), distinct.to_pylist()
    is_blank = matches(distinct, MISSING) & ~_are_among(values, wanted)
    is_blank = (is_blank | _are_among(values, no_label))[codes]
    if condition.operator == "=":
        rows, words = words_of(table.columns[name] if holds_lists(table.columns[name]) else cells)
        spellings = pc.unique(words)
        fits = _are_among(spellings.to_pylist(), wanted)[np.asarray(pc.index_in(words, spellings))]
        meets = np.bincount(rows, fits, table.rows) > 0
    else:
        try:
            bound = float(condition.value)
        except ValueError:
            raise table.fault(f"--label: {quoted(condition.value)} is not a number") from None
        known = replace(table, columns={name: pc.if_else(is_blank, "", cells)})
        meets = _COMPARISONS[condition.operator](read_numbers(known, [name], float)[name], bound)
    if not meets.any() and not is_blank.all():
        table.warnings.append(
            f"{table.name}: no row has {condition}; the column holds "
            + listed(sorted(filter(None, values)))
        )
    return np.where(is_blank, NO_LABEL, meets)


def _are_among(values: Iterable[str], wanted: Sequence[str]) -> np.ndarray:
    names = set(map(folded, wanted))
    return np.array([folded(value) in names for value in values], bool)
