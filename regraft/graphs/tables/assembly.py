"""Tables of nodes and of edges become one draft."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow.compute as pc

from regraft.graphs.tables.draft import Draft, Reading
from regraft.graphs.tables.edges import nodes_of, with_edges
from regraft.graphs.tables.nodes import node_draft
from regraft.graphs.tables.numbers import are_readable
from regraft.graphs.tables.roles import as_edges, has_ends, titles_of
from regraft.graphs.tables.table import Table
from regraft.graphs.tables.types import stacked, tell_ids_apart
from regraft.graphs.vocabulary import listed

_NEARLY_ALL = 0.95


def of_tables(
    nodes: Sequence[Table],
    edges: Sequence[Table],
    reading: Reading,
    more: Mapping[str, Any] | None = None,
) -> Draft:
    """Their roles are known. ``more`` are fields of the graph that do not come from them."""
    titles = (*titles_of(nodes, "node"), *titles_of(edges, "edge"))
    if not nodes and not any(table.rows for table in edges):
        raise edges[0].fault("it has no edge")
    nodes, edges = (
        [table for table in nodes if table.rows] or nodes[:1],
        [t for t in edges if t.rows],
    )
    tell_ids_apart(nodes, edges)
    links = stacked("edges", edges) if edges else Table("edges", 0, str)
    table = stacked("nodes", nodes) if nodes else nodes_of(links)
    fields = dict(more or {})
    if "edges" not in fields:
        fields.setdefault("edge_index", [])
    draft = node_draft(table, reading, fields)
    return replace(with_edges(draft, links, reading), titles=titles)


def is_edge_list(titles: list[str], reading: Reading) -> bool:
    """Rows that are to be linked are nodes, whatever their columns are called."""
    return has_ends(titles, reading.layout) and not reading.layout.link


def of_edge_list(table: Table, reading: Reading) -> Draft:
    return of_tables([], [as_edges(table, reading)], reading)


def of_lone_nodes(table: Table, reading: Reading) -> Draft:
    if "id" not in table.roles:
        table.warnings.append(f"{table.name}: it has no --id, so its rows are numbered from 0")
        if not reading.vocabulary.is_fitted and (names := _repeating_ids(table)):
            table.warnings.append(
                f"{table.name}: {listed(names)} may be ids that some rows repeat, and each such "
                "row counts; see --id and --repeats"
            )
    if not reading.layout.link:
        table.warnings.append(
            f"{table.name}: its rows are nodes with no edges. --link joins those that share a "
            "value. If it lists edges, give --source and --target, or --columns for a header"
        )
    return of_tables([table], [], reading)


def _repeating_ids(table: Table) -> list[str]:
    texts = (name for name in table.columns if not are_readable(table.text(name)[:20]).any())
    counts = {name: len(pc.unique(table.text(name))) for name in texts}
    return [name for name in counts if _NEARLY_ALL * table.rows <= counts[name] < table.rows]
