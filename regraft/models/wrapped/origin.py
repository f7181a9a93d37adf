"""What a graph's features were before any repair, which a wrapped module needs some of."""

from typing import NamedTuple

import numpy as np

from regraft.graphs.derived import Derived
from regraft.graphs.features import Features
from regraft.graphs.graph import Graph

_KEY = "origin"


class Origin(NamedTuple):
    """A part of a graph, or one that was stored, has only the first."""

    scaled: Features
    as_sent: Features | None = None
    codes: np.ndarray | None = None  # the columns that no repair may move

    @classmethod
    def of(cls, graph: Graph) -> "Origin":
        return graph.of_features.get(_KEY, lambda: cls(graph.x))

    def noted_in(self, of_features: Derived) -> Derived:
        of_features.get(_KEY, lambda: self)
        return of_features
