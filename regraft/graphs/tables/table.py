"""Named columns from any source, which can say where each cell came from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs.formats.arrays import as_plain
from regraft.graphs.vocabulary import folded, is_among, listed
from regraft.layout import USUAL, Layout

Column: TypeAlias = Any  # an Arrow array, chunked or not

# What programs write for a value that is missing. Among words, NA may well be Namibia.
MISSING = r"(?i)^(|na|n/a|nan|<na>|null|none|-|\?|\\N|#[a-z/0]+[!?]?)$"


@dataclass(eq=False)
class Table:
    name: str
    rows: int
    place: Callable[[int], str]  # a row as its owner knows it, such as "row 7"
    columns: dict[str, Column] = field(default_factory=dict)
    may_group_by_points: bool = False  # whether 1.234 can be a thousand and more
    warnings: list[str] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)  # the columns that are no features
    ignored: list[str] = field(default_factory=list)
    aliases: dict[str, str] = field(default_factory=dict)  # columns, by their titles as written
    kind: str | None = None  # the type of all its rows, by its file's name
    spaces: dict[str, str] = field(default_factory=dict)  # by role: whose ids the column holds
    # Where it joins several tables: for a column, the rows of those that do not have it.
    lacking: dict[str, np.ndarray] = field(default_factory=dict)

    def add(self, named: Iterable[tuple[str, Column]]) -> "Table":
        for at, (name, column) in enumerate(named, start=1):
            name = name.strip()
            if not name or name == f"Unnamed: {at - 1}":
                self._check_nameless(at, column)
            elif name in self.columns:
                raise self.fault(f"the column {quoted(name)} appears more than once")
            else:
                self.columns[name] = column
        return self

    def within(self, graph: str | None) -> "Table":
        return replace(self, name=f"{graph}: {self.name}") if graph else self

    def find(self, *names: str) -> str | None:
        """The column that goes by one of these names, in any case."""
        found = [name for name in self.columns if folded(name) in names]
        if len(found) > 1:
            raise self.fault(f"the columns {listed(found)} mean the same; keep one")
        return found[0] if found else None

    def named(self, name: str) -> str | None:
        """The column that a user means."""
        if name in self.columns:
            return name
        meant = self.aliases.get(folded(name))
        return meant if meant in self.columns else self.find(folded(name))

    def take(self, rows: np.ndarray) -> "Table":
        place = self.place
        return replace(
            self,
            rows=len(rows),
            place=lambda at: place(int(rows[at])),
            columns={name: column.take(rows) for name, column in self.columns.items()},
            lacking={name: lacks[rows] for name, lacks in self.lacking.items()},
        )

    def only(self, names: Iterable[str]) -> "Table":
        return replace(self, columns={name: self.columns[name] for name in names}, roles={})

    def lacks(self, name: str) -> np.ndarray:
        return self.lacking.get(name, np.zeros(self.rows, bool))

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise self.fault(f"it has no column {name}, only {listed(list(self.columns))}")
        return found

    def text(self, name: str) -> Column:
        """Its cells without padding, and empty where they are missing."""
        return pc.utf8_trim_whitespace(as_text(self.columns[name]))

    def fault(self, cause: str) -> InvalidGraphError:
        return InvalidGraphError(f"{self.name}: {cause}")

    def refuse(self, name: str, faults: Any, cause: str) -> None:
        """Raises at the first cell where ``faults`` is true. ``cause`` follows the cell's value."""
        if (faults := np.asarray(faults)).any():
            row = int(faults.argmax())
            value = self.columns[name][row].as_py()
            shown = "the empty cell" if value is None or not str(value).strip() else quoted(value)
            place = f"{self.place(row)}, column {quoted(name)}"
            raise InvalidGraphError(f"{self.name}, {place}: {shown} {cause}")

    def _check_nameless(self, at: int, column: Column) -> None:
        """An empty column says nothing, and nor do the row numbers that pandas and R write."""
        cells = pc.utf8_trim_whitespace(as_text(column))
        filled = np.asarray(pc.not_equal(cells, ""))
        if not filled.any():
            return
        if at == 1 and np.asarray(pc.match_substring_regex(cells, "^[0-9]+$")).all():
            self.warnings.append(f"{self.name}: its first column has no name, and is ignored")
            return
        row = int(filled.argmax())
        raise InvalidGraphError(
            f"{self.name}, {self.place(row)}, column {at}: {quoted(cells[row].as_py())} is in a "
            "column that has no name; name the column or remove it"
        )


def column_of(values: Sequence[Any]) -> Column:
    """Of a list or a pandas series. Values of mixed or foreign types become text."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError):
        plain = as_plain(list(values))
    try:
        return pa.array(plain, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError):
        return _written(plain)


def as_text(column: Column) -> Column:
    try:
        return column.cast(pa.string()).fill_null("")
    except pa.ArrowException:
        return _written(column.to_pylist()).fill_null("")


def bare_text(column: Column) -> Column:
    """Without what cannot be seen: padding, and the encoding of accents."""
    return pc.utf8_normalize(pc.utf8_trim_whitespace(as_text(column)), "NFD")


def is_numeric(column: Column) -> bool:
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal
    return any(is_kind(column.type) for is_kind in kinds)


def holds_lists(column: Column) -> bool:
    kinds = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list
    return any(is_kind(column.type) for is_kind in kinds)


def in_one_piece(column: Column) -> Column:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def joined(columns: Sequence[Column]) -> Column:
    """One after another. Those of different types become floats if they can, and else text."""
    types = {column.type for column in columns} - {pa.null()}
    if len(types) <= 1:
        columns = [column.cast(*types) for column in columns] if types else columns
    elif all(is_numeric(column) or column.type == pa.null() for column in columns):
        columns = [column.cast(pa.float64(), safe=False) for column in columns]
    else:
        columns = list(map(as_text, columns))
    return pa.chunked_array(list(map(in_one_piece, columns)))


def matches(cells: Column, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern))


def _written(values: Iterable[Any]) -> Column:
    def written(value: Any) -> str | None:
        if value is None or (text := str(value)) in ("nan", "<NA>"):
            return value if isinstance(value, str) else None
        return text.encode(errors="backslashreplace").decode()

    return pa.array(map(written, values), pa.string())


def frame_table(name: str, frame: Any, layout: Layout = USUAL) -> Table:
    """An index that is named as one of a graph's columns is that column."""
    index, named = frame.index, (layout.id, layout.source, layout.target, layout.time)
    table = Table(name, len(frame), lambda at: f"index {index[at : at + 1].tolist()[0]!r:.60}")
    table.add((str(title), column_of(series)) for title, series in frame.items())
    for level, title in enumerate(map(folded, map(str, index.names))):
        is_wanted = is_among(title, ("id", "graph", "source", "target", *filter(None, named)))
        if is_wanted and not table.find(title):
            table.add([(title, column_of(index.get_level_values(level)))])
    return table
