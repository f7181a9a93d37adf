"""Columns of numbers, however their decimals and thousands are marked."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regraft.graphs.graph import FIELDS, Axis
from regraft.graphs.tables.table import MISSING, Column, Table, is_numeric, matches

_SPACERS = " '’\u00a0\u202f"
_TRUTH = {"true": "1", "false": "0"}


def _number(decimal: str, thousands: str) -> str:
    spacer = f"[{thousands}{_SPACERS}]"
    grouped = rf"[1-9]\d{{0,2}}({spacer}\d{{3}})+|[1-9]\d?({spacer}\d\d)+{spacer}\d{{3}}"
    return rf"^[+-]?((\d+|{grouped})([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?$"


_THOUSANDS = {".": ",", ",": "."}
_NUMBER = {decimal: _number(decimal, thousands) for decimal, thousands in _THOUSANDS.items()}
# What is meant as a number, though it may be none that can be read.
NUMBER_LIKE = (
    rf"(?i)^([-−+(\p{{Sc}}{_SPACERS}]*[.,]?\p{{Nd}}[\p{{Nd}}.,{_SPACERS}]*(e[+-]?\d+)?"
    rf"( [a-z]{{1,3}}|[-%)\p{{Sc}}{_SPACERS}]*)|true|false|[-+]?inf)$"
)


def are_readable(cells: Column) -> np.ndarray:
    """Which cells are numbers under either decimal mark."""
    return matches(cells, "|".join(_NUMBER.values()))


def read_numbers(
    table: Table, names: Sequence[str], dtype: type = np.float32
) -> dict[str, np.ndarray]:
    """NaN where a value is missing. They are read together, since a table has one decimal mark."""
    columns = {name: table.columns[name] for name in names}
    texts = {name: table.text(name) for name in names if not is_numeric(columns[name])}
    columns |= _parsed(table, texts)
    floats: dict[str, np.ndarray] = {}
    for name, column in columns.items():
        with np.errstate(over="ignore"):
            floats[name] = np.asarray(column.cast(pa.float64(), safe=False)).astype(dtype)
        table.refuse(name, np.isinf(floats[name]), "is infinite, or too large for float32")
    return floats


def titled_fields(table: Table, *axes: Axis, labels: bool = True) -> dict[str, Any]:
    """The fields along those axes for which the table has a column."""
    found = {}
    for key, declared in FIELDS.items():
        is_wanted = declared.per in axes and (labels or not declared.label)
        if is_wanted and declared.titles and (name := table.roles.get(key)):
            values = read_numbers(table, [name])[name]
            values[table.lacks(name)] = 0 if declared.holds == "mask" else declared.fill
            table.refuse(name, np.isnan(values), "is not a number; fill it in")
            if declared.bounds:
                low, high, rule = declared.bounds
                table.refuse(name, (values < low) | (values > high), f"is refused: {rule}")
            if declared.holds == "mask":
                table.refuse(name, (values != 0) & (values != 1), "is not true or false")
            found[key] = values.astype(bool) if declared.holds == "mask" else values
    return found


def _parsed(table: Table, texts: Mapping[str, Column]) -> dict[str, Column]:
    if not table.may_group_by_points:
        with suppress(pa.ArrowInvalid):
            return {
                name: _with(None, pc.equal(cells, ""), cells).cast(pa.float64())
                for name, cells in texts.items()
            }
    gaps = {name: _are_missing(cells) for name, cells in texts.items()}
    filled = {name: _with("0", gaps[name], cells) for name, cells in texts.items()}
    return {name: _with(None, gaps[name], own) for name, own in _marked(table, filled).items()}


def _with(value: str | None, where: Any, cells: Column) -> Column:
    return pc.if_else(where, value, cells) if pc.any(where).as_py() else cells


def _are_missing(cells: Column) -> np.ndarray:
    """The pattern is slow, and no cell that ends in a digit fits it."""
    doubtful = ~np.asarray(pc.ascii_is_decimal(pc.utf8_slice_codeunits(cells, -1)))
    doubtful[doubtful] = matches(cells.filter(doubtful), MISSING)
    return doubtful


def _marked(table: Table, texts: Mapping[str, Column]) -> dict[str, Column]:
    texts = {name: _in_digits(cells) for name, cells in texts.items()}
    decimal = _decimal_mark(table, texts)
    marks = f"[{_THOUSANDS[decimal]}{_SPACERS}]"
    return {
        name: pc.replace_substring(pc.replace_substring_regex(cells, marks, ""), ",", ".").cast(
            pa.float64()
        )
        for name, cells in texts.items()
    }


def _in_digits(cells: Column) -> Column:
    cells = pc.replace_substring(cells, "−", "-")
    truths = pc.index_in(pc.ascii_lower(cells), pa.array(_TRUTH.keys()))
    return pc.coalesce(pa.array(_TRUTH.values()).take(truths), cells)


def _decimal_mark(table: Table, texts: Mapping[str, Column]) -> str:
    """The one under which every cell is a number. A cell such as 0,5 settles it for 1,234."""
    fits = {
        mark: {name: matches(cells, pattern) for name, cells in texts.items()}
        for mark, pattern in _NUMBER.items()
    }
    for name in texts:
        fix = "write plain numbers, with no unit or word, or give --categorical or --ignore"
        table.refuse(name, ~(fits["."][name] | fits[","][name]), f"is not a number; {fix}")
    points, commas = (sum(map(np.count_nonzero, fit.values())) for fit in fits.values())
    decimal = "," if commas > points else "."
    for name in texts:
        cause = f"does not fit the other numbers, whose decimal mark is '{decimal}'"
        table.refuse(name, ~fits[decimal][name], cause)
    if points == commas:
        for name, cells in texts.items():
            table.refuse(
                name,
                matches(cells, "[.,]" if table.may_group_by_points else ","),
                "may have decimals or thousands, and no other number shows which; save the "
                "numbers without thousands separators, and with other than three decimals",
            )
    return decimal
