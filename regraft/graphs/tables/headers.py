"""Finding a text table's separator and its header, or that it has none."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs.vocabulary import folded, listed

_SEPARATORS = ",;\t|"
_SEARCHED_LINES = 50
_COMMENT = re.compile(r'"?(#|%|sep=)', re.IGNORECASE)
_NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*(e[-+]?\d+)?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Expected:
    needs: str  # the titles, for an error
    signs: Callable[[list[str]], int]  # how much speaks for a row's being the header
    columns: Sequence[str] = ()  # what the user calls those of a file that has no header
    is_edge: Callable[[list[str]], bool] = lambda row: False  # besides a row of two numbers
    may_lack_header: bool = False
    may_be_any: bool = False  # whether a header needs no sign


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    first_row: int
    end: int  # the characters up to the first row of data
    warnings: tuple[str, ...] = ()


class _Row(NamedTuple):
    cells: list[str]
    number: int
    start: int
    end: int
    is_comment: bool


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_header(name: str, text: str, expected: Expected) -> Header:
    lines = [
        line[0] for line in islice(re.finditer(r"[^\r\n]*(\r\n?|\n|$)", text), _SEARCHED_LINES)
    ]
    declared = re.match(r'(?i)"?sep=([\t -!#-~])', text)
    splits = {mark: list(_rows(lines, mark)) for mark in (declared[1] if declared else _SEPARATORS)}
    if expected.may_lack_header and all(_width(rows)[0] < 2 for rows in splits.values()):
        splits[" "] = list(_rows(lines, " "))
    named = set(map(folded, expected.columns))
    found = [
        ((filled(row.cells) < 2, -signs, row.end), mark, row)
        for mark, rows in splits.items()
        for row in rows
        if (signs := named <= set(map(folded, row.cells)) if named else expected.signs(row.cells))
    ]
    if expected.may_be_any:  # a value such as ID, for Idaho, may pass for a title
        found = [one for one in found if not _is_amid_data(one[2], splits[one[1]])]
    if found:
        _, mark, row = min(found)
        return _below(row, row.cells, mark, splits[mark])
    if expected.may_lack_header and (header := _unsigned(name, splits, expected)):
        return header
    start = next((f"it starts {quoted(x.strip())}" for x in lines if x.strip()), "it is empty")
    raise InvalidGraphError(
        f"{name}: it needs a header with {expected.needs}, and commas, semicolons or tabs between "
        f"its columns, but {start}"
        + "; name its columns with --source and --target, or with --columns if it has no header"
        * (expected.may_lack_header and bool(text.strip()))
    )


def _rows(lines: list[str], separator: str) -> Iterator[_Row]:
    tidy = [" ".join(line.split()) for line in lines] if separator == " " else lines
    reader, start = csv.reader(tidy, delimiter=separator), 0
    with suppress(csv.Error):
        for number, cells in enumerate(reader, start=1):
            end = sum(map(len, lines[: reader.line_num]))
            yield _Row(cells, number, start, end, bool(cells and _COMMENT.match(cells[0])))
            start = end


def _is_amid_data(row: _Row, rows: list[_Row]) -> bool:
    is_below_full_row = any(filled(r.cells) >= filled(row.cells) for r in rows[: row.number - 1])
    return is_below_full_row and any(map(_NUMBER.fullmatch, row.cells))


def _width(rows: list[_Row]) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it."""
    widths = Counter(len(row.cells) for row in rows if filled(row.cells) and not row.is_comment)
    return max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))


def _below(row: _Row, names: list[str], separator: str, rows: list[_Row], *said: str) -> Header:
    if any(filled(above.cells) >= filled(names) for above in rows[: row.number - 1]):
        said += (f"all above the header in row {row.number} is ignored",)
    return Header(names, separator, row.number + 1, row.end, said)


def _unsigned(name: str, splits: dict[str, list[_Row]], expected: Expected) -> Header | None:
    """By the shape of its rows: the first full one is either a header or data."""
    widths = {mark: _width(rows) for mark, rows in splits.items()}
    mark = max(widths, key=lambda mark: (widths[mark][0] > 1, *widths[mark][::-1]))
    rows, width = splits[mark], widths[mark][0]
    body = [row for row in rows if filled(row.cells) and not row.is_comment]
    used = [at for at in range(width) if any(filled(row.cells[at : at + 1]) for row in body)]
    full = [row for row in body if filled(row.cells) >= max(2, len(used) / 2)]
    if not (full := [row for row in full if len(row.cells) > max(used, default=0)]):
        return None
    first, titles = full[0], list(expected.columns)
    cells = [first.cells[at] for at in used]
    if not titles and not (all(map(_NUMBER.fullmatch, cells[:2])) or expected.is_edge(cells)):
        return _below(first, first.cells, mark, rows) if expected.may_be_any else None
    if titles and len(titles) == width:
        used = list(range(width))
    elif titles and len(titles) != len(used):
        raise InvalidGraphError(
            f"{name}: it has {len(used)} columns, and --columns names {len(titles)}"
        )
    said = []
    if not titles:
        titles = ["source", "target", *(f"column{at + 1}" for at in range(2, len(used)))]
        said.append(f"it has no header, so its columns are called {listed(titles)}; see --columns")
    names = [dict(zip(used, titles, strict=True)).get(at, "") for at in range(width)]
    if len(full) > 1 and _is_header(first.cells, full[1].cells):
        return _below(first, names, mark, rows, f"--columns replaces its header, {listed(cells)}")
    if body[0] is not first:
        said.append(f"all above row {first.number} is ignored")
    return Header(names, mark, first.number, first.start, tuple(said))


def _is_header(row: list[str], below: list[str]) -> bool:
    return not any(map(_NUMBER.fullmatch, row)) and any(
        _NUMBER.fullmatch(value) and re.search(r"[^\W\d]{2}", title) and folded(title) != "na"
        for title, value in zip(row, below, strict=False)
    )
