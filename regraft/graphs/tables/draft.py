"""A graph that has been read, but for columns whose meaning depends on the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from regraft.graphs.graph import Graph
from regraft.graphs.vocabulary import Vocabulary

if TYPE_CHECKING:
    from regraft.graphs.tables.table import Table


@dataclass(frozen=True)
class Draft:
    graph: Graph
    features: "Table | None" = None  # which then stand for `graph.x`

    def finished(self, vocabulary: Vocabulary) -> Graph:
        if self.features is None:
            return self.graph
        from regraft.graphs.tables.features import with_features

        return with_features(self.graph, self.features, vocabulary)


def learn(drafts: Sequence[Draft], names: Sequence[str | None]) -> Vocabulary:
    """The columns of a model's sources. ``names`` tell the sources apart in an error."""
    pairs = [(draft.features, name) for draft, name in zip(drafts, names, strict=True)]
    tables = [t.within(name) for t, name in pairs if t is not None]
    if not tables:
        return Vocabulary()
    from regraft.graphs.tables.features import learn_columns

    return learn_columns(tables)
