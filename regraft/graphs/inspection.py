"""How a graph would be read as a source, and what in it would mislead a model."""

from collections.abc import Iterator

import numpy as np

from regraft.errors import quoted
from regraft.graphs import streams
from regraft.graphs.dates import last_within, period_name
from regraft.graphs.features import Features
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.graphs.sources import lesson_of
from regraft.graphs.suspects import suspicions
from regraft.graphs.tables.draft import Draft, Title
from regraft.graphs.vocabulary import Columns, Vocabulary, is_among, listed, positions
from regraft.layout import Layout
from regraft.schemas import Report

_MOST_EXAMINED = 256  # columns
_ROLES = {"condition": "label", "edge_weight": "weight", "test_mask": "ignored"}


class ColumnReading(Report):
    table: str
    name: str
    read_as: str
    features: int = 0
    missing: int | None = None  # cells, of a column of numbers


class PeriodSize(Report):
    name: str
    is_source: bool
    nodes: int  # that are classified
    neighbours: int  # from earlier periods, or of other types
    edges: int
    labels: int


class Inspection(Report):
    """With ``by``, all but ``periods`` is of the source's part."""

    nodes: int
    edges: int
    features: int
    edge_features: int
    classes: dict[str, int]
    node_types: list[str]
    edge_types: list[str]
    columns: list[ColumnReading]
    periods: list[PeriodSize]
    warnings: list[str]


def inspection_of(whole: Draft, layout: Layout) -> Inspection:
    [draft], vocabulary = lesson_of([whole], [None], layout)
    graph = draft.finished(vocabulary)
    said = list(graph.warnings)
    if not graph.num_features and not layout.structural:
        said.append("its nodes have no feature; --structural makes some of their edges")
    if graph.y is None and draft.outcomes is None:
        said.append("it has no labels, so it cannot be a source; --label names their column")
    said += [*graph.faults.values(), *_suspicions(graph, vocabulary)]
    periods = list(_periods(whole, vocabulary))
    return Inspection(
        nodes=graph.num_nodes,
        edges=graph.num_edges,
        features=graph.num_features,
        edge_features=0 if graph.edge_attr is None else graph.edge_attr.shape[1],
        classes=_class_sizes(graph),
        node_types=list(graph.node_type_names or ()),
        edge_types=list(graph.edge_type_names or ()),
        columns=list(_readings(draft, graph, vocabulary)),
        periods=periods,
        warnings=said,
    )


def _class_sizes(graph: Graph) -> dict[str, int]:
    if graph.y is None:
        return {}
    sizes = np.bincount(graph.y[graph.y != NO_LABEL], minlength=len(graph.class_names or ()))
    return dict(zip(graph.class_names or map(str, range(len(sizes))), sizes.tolist(), strict=True))


def _readings(draft: Draft, graph: Graph, vocabulary: Vocabulary) -> Iterator[ColumnReading]:
    for unit, columns in (("node", vocabulary.nodes), ("edge", vocabulary.edges)):
        titles = [title for title in draft.titles if title.unit == unit]
        known = [*columns.titles, *columns.learnt.left_out]
        for title, at in zip(titles, positions([t.name for t in titles], known), strict=True):
            yield _reading(
                title, None if at is None else known[at], graph, columns, vocabulary.layout
            )


def _reading(
    title: Title, name: str | None, graph: Graph, columns: Columns, layout: Layout
) -> ColumnReading:
    """``name`` is the model's for it, if it was ever a candidate for a feature."""
    is_node, missing = title.unit == "node", None
    roles = [_ROLES.get(title.role, title.role)] if title.role else []
    if is_node and any(is_among(title.name, [link, *link.split("+")]) for link in layout.link):
        roles.append("link")
    if name is None or title.role == "ignored":
        usual = "all the features" if is_node and is_among(title.name, ["x"]) else "ignored"
        return ColumnReading(table=title.table, name=title.name, read_as=", ".join(roles) or usual)
    features = [] if name in columns.learnt.left_out else columns.features_of(name)
    if not features:
        roles.append(f"left out: {columns.learnt.left_out[name]}")
    elif values := columns.categories.get(name):
        kind = "lists of words" if name in columns.learnt.tags else "categories"
        roles.append(f"{kind}: {listed(values[:3])}" + ", …" * (len(values) > 3))
    else:
        roles.append("lists of numbers" if name in columns.learnt.vectors else "numbers")
        x = graph.x if is_node else graph.edge_attr
        if x is not None:
            first = x[:, [(columns.feature_names or ()).index(features[0])]]
            missing = int(np.isnan(first if isinstance(first, np.ndarray) else first.data).sum())
    return ColumnReading(
        table=title.table,
        name=title.name,
        read_as=", ".join(roles),
        features=len(features),
        missing=missing,
    )


def _suspicions(graph: Graph, vocabulary: Vocabulary) -> Iterator[str]:
    y = None if graph.y is None else graph.y if graph.batch is None else graph.y[graph.batch]
    yield from _of_columns(graph.x, "x", graph.feature_names, vocabulary.nodes, y)
    if graph.edge_attr is not None:
        names = graph.edge_feature_names
        yield from _of_columns(graph.edge_attr, "edge_attr", names, vocabulary.edges, None)


def _of_columns(
    x: Features, field: str, names: tuple[str, ...] | None, columns: Columns, y: np.ndarray | None
) -> Iterator[str]:
    """A text column is examined whole, and a list by each of its positions."""
    owners = {name: column for column in columns.categories for name in columns.features_of(column)}
    groups: dict[str, list[int]] = {}
    for at, name in enumerate(names or (f"{field}[{at}]" for at in range(x.shape[1]))):
        groups.setdefault(owners.get(name, name), []).append(at)
    found: dict[str, list[str]] = {}
    for name in list(groups)[:_MOST_EXAMINED]:
        for suspicion in suspicions(x, groups[name], y):
            found.setdefault(suspicion, []).append(name)
    yield from (f"{listed(which)} {suspicion}" for suspicion, which in found.items())
    if len(groups) > _MOST_EXAMINED:
        yield f"the columns after {quoted(list(groups)[_MOST_EXAMINED - 1])} were not examined"


def _periods(whole: Draft, vocabulary: Vocabulary) -> Iterator[PeriodSize]:
    by, until = vocabulary.layout.by, vocabulary.layout.until
    if not (by and until):
        return
    draft = streams.dated(whole, by)
    for number, graph in streams.timeline_of(draft, vocabulary, by).cut(
        outcomes=draft.finished_outcomes
    ):
        yield PeriodSize(
            name=period_name(number, by),
            is_source=number <= last_within(until, by),
            nodes=graph.num_items,
            neighbours=graph.num_nodes - graph.num_items,
            edges=graph.num_edges,
            labels=0 if graph.y is None else int((graph.y != NO_LABEL).sum()),
        )
