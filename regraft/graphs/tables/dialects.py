"""The headers of Neo4j's and Neptune's CSV, which say in each title what its column is."""

import re
from typing import NamedTuple

import pyarrow.compute as pc

from regraft.errors import quoted
from regraft.graphs.tables.table import Table, as_text, in_one_piece
from regraft.graphs.vocabulary import folded

_NEO4J = {"id": "id", "start_id": "source", "end_id": "target", "label": "type", "type": "type"}
_NEPTUNE = {"~id": "id", "~from": "source", "~to": "target", "~label": "type"}
_SORTS = (
    "bool(ean)?|byte|short|int|long|float|double|char|string|point|duration|(local)?(date)?(time)?"
)
_TITLE = re.compile(
    rf"(?i)(?P<name>.*?):(?P<sort>{'|'.join(_NEO4J)}|ignore|{_SORTS})(?:\((?P<space>[^)]*)\))?"
    r"(?P<list>\[\])?(?:\{.*\})?"
)


class _Title(NamedTuple):
    name: str
    role: str | None = None
    space: str | None = None
    sort: str = ""


def _parsed(title: str) -> _Title:
    title = title.strip()
    if not ((match := _TITLE.fullmatch(title)) and match["sort"]):
        return _Title(title, _NEPTUNE.get(title.lower()))
    sort = match["sort"].lower()
    return _Title(
        match["name"] or title, _NEO4J.get(sort), match["space"], sort + (match["list"] or "")
    )


def plain_name(title: str) -> str:
    return _parsed(title).name


def declared_roles(titles: list[str]) -> set[str | None]:
    return {_parsed(title).role for title in titles if ":" in title or "~" in title}


def in_plain_words(table: Table) -> None:
    """Renames its columns and notes their roles, if it has such a header and not a plain one."""
    roles, plain = declared_roles(list(table.columns)), set(map(folded, table.columns))
    is_plain = {"source", "target"} <= plain or ("id" in plain and "source" not in roles)
    if is_plain or not roles & {"id", "source"}:
        return
    columns, table.columns = table.columns, {}
    for written, column in columns.items():
        name, role, space, sort = _parsed(written)
        if sort == "ignore":
            table.ignored.append(written)
            continue
        if name in table.columns or (name != written and name in columns):
            name = written
        if sort == "string[]":
            column = pc.replace_substring(as_text(column), ";", "|")
        elif sort in ("string", "char"):  # so that a code such as 10115 is no number
            column = in_one_piece(as_text(column)).dictionary_encode()
        table.columns[name], table.aliases[folded(written)] = column, name
        if role in table.roles:
            raise table.fault(f"{quoted(written)} is a second column for the {role}; keep one")
        if role:
            table.roles[role] = name
        if role and space:
            table.spaces[role] = space
