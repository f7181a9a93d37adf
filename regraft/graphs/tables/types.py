"""Types of nodes and of edges: by a column, or by a table for each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regraft.errors import quoted
from regraft.graphs.graph import MOST_TYPES, NO_TYPE
from regraft.graphs.tables.table import Column, Table, joined
from regraft.graphs.vocabulary import folded, listed, whole


def type_fields(table: Table, field: str) -> dict[str, Any]:
    """An empty cell is of no type."""
    if not (name := table.roles.get("type")):
        return {}
    cells = table.text(name)
    distinct = pc.unique(cells)
    spellings = {folded(value): whole(value) for value in reversed(distinct.to_pylist()) if value}
    if len(spellings) > MOST_TYPES:
        raise table.fault(
            f"the column {quoted(name)} names {len(spellings)} types, and the most is {MOST_TYPES}"
        )
    places = {key: at for at, key in enumerate(sorted(spellings))}
    codes = np.array([places.get(folded(value), NO_TYPE) for value in distinct.to_pylist()])
    types = codes[np.asarray(pc.index_in(cells, distinct))]
    return {field: types, f"{field}_names": tuple(map(spellings.get, places))} if places else {}


def stacked(name: str, tables: Sequence[Table]) -> Table:
    """Tables whose roles are known, as one. Columns with one role or one name are one column."""
    for table in tables:
        if table.kind and "type" not in table.roles:
            table.columns["(file)"] = pa.repeat(table.kind, table.rows)
            table.roles["type"] = "(file)"
    if len(tables) == 1:
        return tables[0]
    roles = {
        role: "/".join(dict.fromkeys(t.roles[role] for t in tables if role in t.roles))
        for table in tables
        for role in table.roles
    }
    titles: dict[str, str] = {}
    parts: list[dict[str, Column]] = []
    for table in tables:
        own = {column: roles[role] for role, column in table.roles.items()}
        parts.append(
            {own.get(c) or titles.setdefault(folded(c), c): v for c, v in table.columns.items()}
        )
    sizes = [table.rows for table in tables]
    starts = np.cumsum([0, *sizes])

    def place(row: int) -> str:
        at = int(starts.searchsorted(row, "right")) - 1
        return f"{tables[at].name}, {tables[at].place(row - int(starts[at]))}"

    whole_table = Table(name, sum(sizes), place, roles=roles)
    for title in dict.fromkeys(title for part in parts for title in part):
        pieces = [part.get(title, pa.nulls(size)) for part, size in zip(parts, sizes, strict=True)]
        whole_table.columns[title] = joined(pieces)
        whole_table.lacking[title] = np.repeat([title not in part for part in parts], sizes)
    whole_table.may_group_by_points = any(table.may_group_by_points for table in tables)
    whole_table.warnings = [warning for table in tables for warning in table.warnings]
    whole_table.aliases = {key: name for table in tables for key, name in table.aliases.items()}
    return whole_table


def tell_ids_apart(nodes: Sequence[Table], edges: Sequence[Table]) -> None:
    """If tables of two types share an id, every id is written as ``type:id``."""
    if len(nodes) < 2:
        return
    spaces = [table.spaces.get("id") or table.kind or table.name for table in nodes]
    ids = [table.text(table.roles["id"]) for table in nodes]
    by_space = {
        space: pc.unique(joined([own for own, at in zip(ids, spaces, strict=True) if at == space]))
        for space in spaces
    }
    if len(pc.unique(joined(list(by_space.values())))) == sum(map(len, by_space.values())):
        return
    known = {folded(t.kind or ""): space for t, space in zip(nodes, spaces, strict=True)}
    known |= {folded(space): space for space in spaces}
    for table, space, own in zip(nodes, spaces, ids, strict=True):
        table.columns[table.roles["id"]] = _prefixed(space, own)
    for table in edges:
        for role in ("source", "target"):
            name, declared = table.roles[role], known.get(folded(table.spaces.get(role, "-")))
            holders = declared or _holders(table, name, by_space)
            table.columns[name] = _prefixed(holders, table.text(name))
    nodes[0].warnings.append(
        f"some ids occur in more than one of {listed(list(by_space))}, so each node is known as "
        f"type:id, such as {quoted(f'{spaces[0]}:{ids[0][0].as_py()}')}"
    )


def _holders(table: Table, name: str, by_space: dict[str, Column]) -> Column:
    cells = table.text(name)
    holds = np.array([np.asarray(pc.is_in(cells, ids)) for ids in by_space.values()])
    table.refuse(name, ~holds.any(axis=0), "is not the id of a node")
    one, other, *_ = by_space
    table.refuse(
        name,
        holds.sum(axis=0) > 1,
        "is an id in two tables of nodes; say which by the file's name, as in "
        f"{one}__{table.kind or 'link'}__{other}.csv",
    )
    return pa.array(list(by_space)).take(holds.argmax(axis=0))


def _prefixed(spaces: str | Column, ids: Column) -> Column:
    return pc.if_else(pc.equal(ids, ""), "", pc.binary_join_element_wise(spaces, ids, ":"))
