"""Columns of ids, and what becomes of rows that repeat one."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regraft.errors import quoted
from regraft.graphs.checks import LONGEST_NAME
from regraft.graphs.tables.table import Column, Table, as_text, is_numeric, matches
from regraft.graphs.vocabulary import folded


def read_ids(table: Table, name: str) -> Column:
    """Integers, or else text as it is written."""
    column = table.columns[name]
    table.refuse(name, pc.equal(table.text(name), ""), "is not an id")
    if is_numeric(column) and not pa.types.is_boolean(column.type):
        with suppress(pa.ArrowException):
            return column.cast(pa.int64())
    return as_text(column)


def one_row_each(
    table: Table, name: str, repeats: str | None, periods: np.ndarray | None = None
) -> tuple[Table, np.ndarray, np.ndarray]:
    """The table with one row for each id in each period, their ids, and which rows those were."""
    ids, rows = read_ids(table, name), np.arange(table.rows)
    if not is_numeric(ids):
        _check_text(table, name, ids)
    firsts = np.asarray(pc.index_in(ids, ids), np.int64)
    if periods is not None:
        # A row with no time repeats no other.
        places = np.unique(periods, return_inverse=True, equal_nan=False)[1]
        _, starts, groups = np.unique(places * table.rows + firsts, True, True)
        firsts = starts[groups]
    if not (repeated := firsts != rows).any():
        return table, np.array(ids), rows
    if repeats is None:
        hint = "; --repeats first or --repeats last keeps one of them"
        if table.roles.get("graph") not in (None, name):
            hint = "; ids must differ between graphs too"
        first = table.place(firsts[repeated.argmax()])
        table.refuse(name, repeated, f"is also the id of {first}{hint}")
    chosen = np.zeros(table.rows, np.int64)
    np.maximum.at(chosen, firsts, rows if repeats == "last" else firsts)
    kept = np.sort(chosen[~repeated])
    table.warnings.append(
        f"{table.name}: {repeated.sum()} rows are left out that repeat an id in {quoted(name)}, "
        f"such as {quoted(ids[int(repeated.argmax())].as_py())}; the {repeats} of each counts"
    )
    return table.take(kept), np.array(ids.take(kept)), kept


def _check_text(table: Table, name: str, ids: Column) -> None:
    long = np.asarray(pc.utf8_length(ids)) > LONGEST_NAME
    table.refuse(name, long, f"is longer than {LONGEST_NAME} characters")
    table.refuse(name, matches(ids, r"\x00"), "is not valid text")
    if folded(last := ids[-1].as_py()) in ("total", "totals", "grand total", "sum"):
        place = f"{table.name}, {table.place(table.rows - 1)}"
        table.warnings.append(f"{place}: {quoted(last)} is read as a node, not as a sum")
