"""Which of a table's columns are its ids, labels, times and so on, and which are features."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import pyarrow.compute as pc

from regraft.graphs.graph import FIELDS, MOST_TYPES
from regraft.graphs.tables.dialects import declared_roles, in_plain_words
from regraft.graphs.tables.draft import Reading, Title
from regraft.graphs.tables.table import Table, column_of, frame_table
from regraft.graphs.vocabulary import folded, is_among, listed
from regraft.layout import Layout

TIME_TITLES = ("time", "edge_time", "timestamp", "date")
_NEVER_FEATURES = ("id", "label", "condition", "source", "target")


def has_ids(titles: list[str], layout: Layout, *others: str) -> bool:
    usual = set(map(folded, ("id", *others, layout.id or "id")))
    return not usual.isdisjoint(map(folded, titles)) or "id" in declared_roles(titles)


def has_ends(titles: list[str], layout: Layout) -> bool:
    found = {*map(folded, titles), *declared_roles(titles)}
    named = {"source": layout.source, "target": layout.target}
    return all(role in found or folded(name or role) in found for role, name in named.items())


def as_nodes(table: Table, reading: Reading) -> Table:
    layout = reading.layout
    usual = {
        "id": ("id", f"{folded(table.kind)}_id") if table.kind else ("id",),
        "label": () if layout.label else ("label",),
        "graph": ("graph",),
        "test_mask": ("test_mask",),
        "type": ("node_type", "labelv"),
        **{name: field.titles for name, field in FIELDS.items() if field.per != "edge"},
    }
    named = {"id": layout.id, "label": layout.label, "type": layout.node_type}
    return _with_roles(table, layout, named, usual, reading.vocabulary.nodes.titles)


def frame_as_nodes(name: str, frame: Any, reading: Reading) -> Table:
    """Without a column of ids, the index holds them, whatever its name."""
    table = as_nodes(frame_table(name, frame, reading.layout), reading)
    if "id" not in table.roles:
        table.roles["id"] = "(index)" if table.find("id") else "id"
        table.add([(table.roles["id"], column_of(frame.index.tolist()))])
    return table


def as_edges(table: Table, reading: Reading) -> Table:
    layout, vocabulary = reading.layout, reading.vocabulary
    usual = {
        "source": ("source",),
        "target": ("target",),
        **{name: field.titles for name, field in FIELDS.items() if field.per == "edge"},
    }
    if vocabulary.inputs.edge_types or not vocabulary.is_fitted:
        usual["type"] = tuple(
            title
            for title in ("edge_type", "labele")
            if (name := table.find(title)) and len(pc.unique(table.text(name))) <= MOST_TYPES
        )
    named = {"source": layout.source, "target": layout.target, "edge_weight": layout.weight}
    named |= {"type": layout.edge_type, "label": layout.label}
    _with_roles(table, layout, named, usual, vocabulary.edges.titles)
    for role in ("source", "target"):
        if table.rows and role not in table.roles:
            raise table.fault(
                f"it has no column {named[role] or role}, only {listed(list(table.columns))}; "
                f"--{role} names it"
            )
    return table


def feature_columns(table: Table, reading: Reading, linking: Collection[str] = ()) -> list[str]:
    """A time, a type, a weight or a link is a feature too only if it is asked for."""
    layout, vocabulary = reading.layout, reading.vocabulary
    known = (vocabulary.edges if "source" in table.roles else vocabulary.nodes).titles
    roles = dict.fromkeys(linking, "link") | {name: role for role, name in table.roles.items()}
    if "source" in table.roles:  # this period's values say nothing of the next one's
        roles.pop(table.roles.get("condition", ""), None)
    asked = (*layout.keep, *layout.categorical, *known)
    return [
        name
        for name in table.columns
        if name not in roles or (roles[name] not in _NEVER_FEATURES and is_among(name, asked))
    ]


def titles_of(tables: Sequence[Table], unit: str) -> Iterator[Title]:
    for table in tables:
        roles = {name: role for role, name in table.roles.items()}
        written = {name: title for title, name in table.aliases.items()}
        for name in (*table.columns, *table.ignored):
            role = "ignored" if name in table.ignored else roles.get(name)
            yield Title(table.name, unit, name, written.get(name, name), role)


def _with_roles(
    table: Table,
    layout: Layout,
    named: Mapping[str, str | None],
    usual: Mapping[str, Sequence[str]],
    features: Sequence[str],
) -> Table:
    """What the user names comes before what the header declares, and that before usual titles."""
    in_plain_words(table)
    for name in layout.ignore:
        if column := table.named(name):
            table.ignored.append(column)
            del table.columns[column]
    declared, roles = table.roles, {}
    for role, title in {**named, "time": layout.time}.items():
        if title and (column := table.named(title)):
            roles[role] = column
    if (
        "label" not in roles
        and layout.condition
        and (column := table.named(layout.condition.column))
    ):
        roles["condition"] = column
    for role, column in declared.items():
        if column in table.columns and column not in roles.values():
            roles.setdefault(role, column)
    taken = set(map(folded, (*features, *layout.keep, *layout.categorical, *roles.values())))
    if layout.by and not layout.time:
        times = [title for title in TIME_TITLES if table.find(title)]
        usual = {**usual, "time": times[:1]}
    for role, titles in usual.items():
        free = [title for title in titles if title not in taken]
        if free and role not in roles and (column := table.find(*free)):
            roles[role] = column
    table.roles = roles
    return table
