"""A graph that has been read, but for columns whose meaning depends on the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from regraft.graphs.graph import Graph
from regraft.graphs.vocabulary import Columns, Vocabulary, is_among
from regraft.layout import Layout
from regraft.schemas import Inputs

if TYPE_CHECKING:
    from regraft.graphs.tables.table import Table


class Reading(NamedTuple):
    labels: bool  # without them, none is read
    vocabulary: Vocabulary  # for a source, it holds only the layout

    @property
    def layout(self) -> Layout:
        return self.vocabulary.layout


class Title(NamedTuple):
    """A table's column, or an array."""

    table: str
    unit: str  # node or edge, and empty for an array
    name: str
    written: str  # as the header has it
    role: str | None  # None for what may be a feature


@dataclass(frozen=True)
class Draft:
    graph: Graph
    features: "Table | None" = None  # which then stand for `graph.x`
    edge_features: "Table | None" = None
    shared: "Table | None" = None  # the columns by whose values nodes are linked
    outcomes: np.ndarray | None = None  # [E] whether each edge meets the label's condition
    titles: tuple[Title, ...] = ()
    in_seconds: tuple[str, ...] = ()  # the fields whose times are already as `dates` has them
    has_condition: bool = False  # whether its label is one
    both_ways: bool = False  # whether each edge stands for its reverse too

    @property
    def is_tabular(self) -> bool:
        return any(title.unit for title in self.titles)

    @property
    def lacks_x(self) -> bool:
        """Whether its features, if any, are yet to be made."""
        return not self.graph.num_features

    @property
    def finished_outcomes(self) -> np.ndarray | None:
        """Of the first edges of the finished graph."""
        return None if self.outcomes is None else np.tile(self.outcomes, 1 + self.both_ways)

    def warning(self, *said: str) -> "Draft":
        return replace(self, graph=replace(self.graph, warnings=(*self.graph.warnings, *said)))

    def part(self, nodes: np.ndarray, edges: np.ndarray) -> "Draft":
        """Those nodes, and those of the edges among them."""
        return replace(
            self,
            graph=self.graph.part(nodes, edges),
            features=self.features and self.features.take(nodes),
            shared=self.shared and self.shared.take(nodes),
            edge_features=self.edge_features.take(edges)
            if self.edge_features and len(edges)
            else None,
            outcomes=None if self.outcomes is None else self.outcomes[edges],
        )

    def finished(self, vocabulary: Vocabulary) -> Graph:
        graph, layout, inputs = self.graph, vocabulary.layout, vocabulary.inputs
        if self.is_tabular:
            from regraft.graphs.tables.features import with_edge_features, with_features

            graph = _without_lone_types(graph, inputs, is_linked=self.shared is not None)
            if self.features is not None:
                graph = with_features(graph, self.features, vocabulary)
            if self.edge_features is not None:
                graph = with_edge_features(graph, self.edge_features, vocabulary)
        if self.both_ways:
            index, twice = graph.edge_index, np.tile(np.arange(graph.num_edges), 2)
            graph = replace(graph.with_edges(twice), edge_index=np.hstack([index, index[::-1]]))
        if self.shared is not None:
            from regraft.graphs.tables.links import with_links

            is_typed = bool(len(layout.link) > 1 or graph.num_edges or inputs.edge_types)
            is_typed &= not is_among("edge_type", layout.ignore)
            graph = with_links(graph, self.shared, layout, is_typed)
        return graph


def without_features(graph: Graph) -> Graph:
    return replace(graph, x=np.zeros((graph.num_nodes, 0), np.float32))


def _without_lone_types(graph: Graph, inputs: Inputs, is_linked: bool) -> Graph:
    """One type says nothing, unless the model knows others."""
    changes: dict[str, Any] = {}
    if len(graph.node_type_names or ()) == 1 and not inputs.node_types:
        changes |= {"node_type": None, "node_type_names": None}
    if len(graph.edge_type_names or ()) == 1 and not (inputs.edge_types or is_linked):
        changes |= {"edge_type": None, "edge_type_names": None}
    return replace(graph, **changes)


def learn(drafts: Sequence[Draft], names: Sequence[str | None], layout: Layout) -> Vocabulary:
    """The columns of a model's sources. ``names`` tell the sources apart in an error."""

    def types(field: str) -> tuple[str, ...]:
        found = dict.fromkeys(name for d in drafts for name in getattr(d.graph, field) or ())
        return tuple(found) if len(found) > 1 else ()

    def columns(field: str, typed: bool) -> Columns:
        pairs = [(getattr(draft, field), name) for draft, name in zip(drafts, names, strict=True)]
        if not (tables := [table.within(name) for table, name in pairs if table is not None]):
            return Columns(None)
        from regraft.graphs.tables.learning import learn_columns

        return learn_columns(tables, layout, field == "edge_features", typed)

    node_types, edge_types = types("node_type_names"), types("edge_type_names")
    nodes, edges = columns("features", bool(node_types)), columns("edge_features", bool(edge_types))
    inputs = Inputs(
        edge_features=len(edges.feature_names or ()),
        edge_feature_names=edges.feature_names or None,
        edge_categories=dict(edges.categories),
        edge_types=edge_types,
        node_types=node_types,
    )
    learnt = layout.model_copy(update={"node_columns": nodes.learnt, "edge_columns": edges.learnt})
    return Vocabulary((), nodes.feature_names, nodes.categories, inputs, learnt)
