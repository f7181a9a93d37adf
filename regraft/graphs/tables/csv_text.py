"""A CSV file, as programs and spreadsheets save it, becomes a table of text."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs.tables.table import Column, Table, matches
from regraft.graphs.vocabulary import folded

_SEPARATORS = ",;\t|"
_SEARCHED_LINES = 50
_BLOCK = 2**24  # bytes that Arrow reads at once; no row may be longer


@dataclass(frozen=True)
class _Header:
    names: list[str]
    separator: str
    above: list[list[str]]  # the rows of a title
    end: int  # the characters up to the first row of data

    @property
    def first_row(self) -> int:
        return len(self.above) + 2


def read_csv(name: str, data: bytes, required: Sequence[str]) -> Table:
    """The header is the first row with the ``required`` names. Rows count as in a spreadsheet."""
    text = _decoded(name, data)
    header = _find_header(name, text, required)
    columns = _columns(name, text[header.end :], header)
    rows = np.flatnonzero(~_are_blank(columns))
    if len(rows) < len(columns[0]):
        columns = [column.take(rows) for column in columns]
    table = Table(name, len(rows), lambda at: f"row {rows[at] + header.first_row}")
    # Where commas separate the cells, a point is a decimal point.
    table.may_group_by_points = header.separator != ","
    if any(_filled(row) >= _filled(header.names) for row in header.above):
        table.warnings.append(
            f"{name}: all above the header in row {header.first_row - 1} is ignored"
        )
    return table.add(zip(header.names, columns, strict=True))


def _decoded(name: str, data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as fault:
        line = len((fault.object[: fault.start] + b".").splitlines())
        raise InvalidGraphError(
            f"{name}, line {line}: the text is not UTF-8; save the file as “CSV UTF-8”"
        ) from None


def _find_header(name: str, text: str, required: Sequence[str]) -> _Header:
    lines = [
        line[0] for line in islice(re.finditer(r"[^\r\n]*(\r\n?|\n|$)", text), _SEARCHED_LINES)
    ]
    declared = re.match(r'(?i)"?sep=([\t -!#-~])', text)
    found = []
    for separator in declared[1] if declared else _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator)
        above: list[list[str]] = []
        with suppress(csv.Error):
            for row in reader:
                if set(required) <= set(map(folded, row)):
                    end = sum(map(len, lines[: reader.line_num]))
                    found.append(_Header(row, separator, list(above), end))
                above.append(row)
    if not found:
        start = next((f"it starts {quoted(x.strip())}" for x in lines if x.strip()), "it is empty")
        raise InvalidGraphError(
            f"{name}: it needs a header with {' and '.join(required)}, and commas, semicolons or "
            f"tabs between its columns, but {start}"
        )
    return min(found, key=lambda header: (_filled(header.names) < 2, header.end))


def _columns(name: str, body: str, header: _Header) -> list[Column]:
    with suppress(pa.ArrowInvalid):
        columns = _parsed(body, header)
        # Arrow lets a quote that is never closed take in the rest of the file.
        if '"' not in body or not matches(columns[-1], "[\r\n]").any():
            return columns
    tidy = io.StringIO()
    csv.writer(tidy, delimiter=header.separator).writerows(_even_rows(name, body, header))
    return _parsed(tidy.getvalue(), header)


def _parsed(body: str, header: _Header) -> list[Column]:
    names = list(map(str, range(len(header.names))))
    return arrow_csv.read_csv(
        pa.BufferReader((body or "\n").encode(errors="backslashreplace")),
        arrow_csv.ReadOptions(column_names=names, block_size=_BLOCK),
        arrow_csv.ParseOptions(
            delimiter=header.separator, newlines_in_values=True, ignore_empty_lines=False
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    ).columns


def _even_rows(name: str, body: str, header: _Header) -> Iterator[list[str]]:
    """A row may lack unnamed columns. It may end in spare separators only if every row does.

    Otherwise a bare 1,234 would pass wherever the last cell is empty.
    """
    width, number = len(header.names), header.first_row
    named = max(at for at, title in enumerate(header.names, start=1) if title.strip())
    usual = None
    try:
        for row in csv.reader(io.StringIO(body, ""), delimiter=header.separator, strict=True):
            if _filled(row):
                usual = usual or (max(len(row), width), number)
                misfits = len(row) < named or _filled(row[width:])
                if misfits or max(len(row), width) != usual[0]:
                    other = f"{named} in the header" if misfits else "{} in row {}".format(*usual)
                    raise InvalidGraphError(
                        f"{name}, row {number}: it has {len(row)} cells, against {other}; "
                        "a cell may be missing, or hold the separator outside quotes"
                    )
            yield row[:width] + [""] * (width - len(row))
            number += 1
    except csv.Error as fault:
        raise InvalidGraphError(
            f"{name}, row {number}: a cell in quotes does not end with a quote ({fault})"
        ) from None


def _are_blank(columns: Sequence[Column]) -> np.ndarray:
    blank = np.ones(len(columns[0]), dtype=bool)
    for column in columns:
        if blank.any():
            blank &= np.asarray(pc.equal(pc.utf8_trim_whitespace(column), ""))
    return blank


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
