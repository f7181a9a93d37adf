"""Columns whose cells are lists: of numbers, or of words."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regraft.graphs.tables.table import (
    MISSING,
    Column,
    Table,
    as_text,
    holds_lists,
    in_one_piece,
    is_numeric,
    matches,
)

_ITEM = r"([-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[-+]?\d+)?|nan?|null|none)"
_BETWEEN = r"(\s*[,;|]\s*|\s+)"
_SEVERAL = rf"{_ITEM}({_BETWEEN}{_ITEM})+"
# One number in round brackets is an accountant's minus, and so may be (1,250).
NUMBER_LIST = (
    rf"(?i)^([\[{{]\s*({_ITEM}|{_SEVERAL})\s*[\]}}]|\({_ITEM}(,\s+{_ITEM})+\)|{_SEVERAL})$"
)
_AS_IN_PYTHON = r"""^\[\s*(['"].*['"])?\s*\]$"""
WORD_LIST = rf"\||{_AS_IN_PYTHON}"


def number_lists(column: Column) -> Column:
    """Lists, of numbers or of their texts, and null where a cell is missing."""
    if holds_lists(column):
        return in_one_piece(column)
    cells = in_one_piece(pc.utf8_trim(as_text(column), " \t\u00a0[](){}"))
    # Between semicolons or bars, a comma marks the decimals.
    cells = pc.if_else(matches(cells, "[;|]"), pc.replace_substring(cells, ",", "."), cells)
    return pc.split_pattern_regex(pc.if_else(matches(cells, MISSING), None, cells), _BETWEEN)


def lengths_of(lists: Column) -> np.ndarray:
    return np.asarray(pc.list_value_length(lists).fill_null(0))


def read_vectors(table: Table, name: str, width: int) -> np.ndarray:
    """``[rows, width]``, with NaN for a missing list or number."""
    lists = number_lists(table.columns[name])
    lengths, items = lengths_of(lists), pc.list_flatten(lists)
    table.refuse(name, (lengths != width) & (lengths > 0), f"is not a list of {width} numbers")
    rows = np.flatnonzero(lengths)

    def refuse(faults: np.ndarray, cause: str) -> None:
        table.refuse(name, np.isin(np.arange(table.rows), np.repeat(rows, width)[faults]), cause)

    if not is_numeric(items):
        gaps = matches(items := as_text(items), MISSING)
        refuse(
            ~gaps & ~matches(items, r"(?i)^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$"),
            "is not all numbers",
        )
        items = pc.if_else(gaps, None, items)
    with np.errstate(over="ignore"):
        values = np.asarray(items.cast(pa.float64(), safe=False)).astype(np.float32)
    refuse(np.isinf(values), "is infinite, or too large for float32")
    block = np.full((table.rows, width), np.nan, np.float32)
    block[rows] = values.reshape(-1, width)
    return block


def words_of(column: Column) -> tuple[np.ndarray, Column]:
    """Each word's row, and the words. In text, bars stand between them."""
    if holds_lists(column):
        lists = in_one_piece(column)
    else:
        cells = in_one_piece(pc.utf8_trim_whitespace(as_text(column)))
        if (is_written := matches(cells, _AS_IN_PYTHON)).any():
            barred = pc.replace_substring_regex(
                cells, r"""^\[\s*['"]?|['"],?\s*['"]|['"]?\s*\]$""", "|"
            )
            cells = pc.if_else(is_written, barred, cells)
        lists = pc.split_pattern(cells, "|")
    rows = np.repeat(np.arange(len(lists)), lengths_of(lists))
    words = pc.utf8_trim_whitespace(as_text(pc.list_flatten(lists)))
    is_word = np.asarray(pc.not_equal(words, ""))
    return rows[is_word], words.filter(is_word)
