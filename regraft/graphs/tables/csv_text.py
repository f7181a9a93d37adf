"""A CSV file, as programs and spreadsheets save it, becomes a table of text."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from regraft.errors import InvalidGraphError
from regraft.graphs.tables.headers import Expected, Header, filled, find_header
from regraft.graphs.tables.table import Column, Table, matches

_BLOCK = 2**24  # bytes that Arrow reads at once; no row may be longer


def read_csv(name: str, data: bytes, expected: Expected) -> Table:
    """Rows count as in a spreadsheet."""
    text = _decoded(name, data)
    header = find_header(name, text, expected)
    body = text[header.end :]
    if header.separator == " ":
        body = re.sub(r"(?m)^[ \t]+|[ \t]+(?=\r|$)", "", body)
        body = re.sub(r"[ \t]+", " ", body)
    columns = _columns(name, body, header)
    rows = np.flatnonzero(~_are_blank(columns))
    if len(rows) < len(columns[0]):
        columns = [column.take(rows) for column in columns]
    table = Table(name, len(rows), lambda at: f"row {rows[at] + header.first_row}")
    # Where commas or spaces separate the cells, a point is a decimal point.
    table.may_group_by_points = header.separator not in ", "
    table.warnings += [f"{name}: {warning}" for warning in header.warnings]
    return table.add(zip(header.names, columns, strict=True))


def _decoded(name: str, data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as fault:
        line = len((fault.object[: fault.start] + b".").splitlines())
        raise InvalidGraphError(
            f"{name}, line {line}: the text is not UTF-8; save the file as “CSV UTF-8”"
        ) from None


def _columns(name: str, body: str, header: Header) -> list[Column]:
    with suppress(pa.ArrowInvalid):
        columns = _parsed(body, header)
        # Arrow lets a quote that is never closed take in the rest of the file.
        if '"' not in body or not matches(columns[-1], "[\r\n]").any():
            return columns
    tidy = io.StringIO()
    csv.writer(tidy, delimiter=header.separator).writerows(_even_rows(name, body, header))
    return _parsed(tidy.getvalue(), header)


def _parsed(body: str, header: Header) -> list[Column]:
    names = list(map(str, range(len(header.names))))
    return arrow_csv.read_csv(
        pa.BufferReader((body or "\n").encode(errors="backslashreplace")),
        arrow_csv.ReadOptions(column_names=names, block_size=_BLOCK),
        arrow_csv.ParseOptions(
            delimiter=header.separator, newlines_in_values=True, ignore_empty_lines=False
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    ).columns


def _even_rows(name: str, body: str, header: Header) -> Iterator[list[str]]:
    """A row may lack unnamed columns. It may end in spare separators only if every row does.

    Otherwise a bare 1,234 would pass wherever the last cell is empty.
    """
    width, number = len(header.names), header.first_row
    named = max(at for at, title in enumerate(header.names, start=1) if title.strip())
    usual = None
    try:
        for row in csv.reader(io.StringIO(body, ""), delimiter=header.separator, strict=True):
            if filled(row):
                usual = usual or (max(len(row), width), number)
                misfits = len(row) < named or filled(row[width:])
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
