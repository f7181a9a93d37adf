"""A few statistics by which a graph is recognised as one of the domains that came before."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from regraft.graphs.graph import NO_LABEL, Graph, column_moments

# With these, a change of spread or of edges counts about as much as a like change of means.
_SQUARES_WEIGHT = 0.25
_EDGES_WEIGHT = 0.1


@dataclass(frozen=True, eq=False)
class Signature:
    """Of scaled features. Each statistic is a mean, so a part of a graph resembles the whole."""

    means: np.ndarray  # [F]
    squares: np.ndarray  # [F]
    edges: np.ndarray  # [2]: how alike linked nodes are, and how far chance alone moves that

    @classmethod
    def of(cls, scaled: Graph, directions: np.ndarray) -> Self:
        """``directions`` are the ``[F, C]`` ways in which the source's classes differ."""
        means, variances = column_moments(scaled.x)
        places = scaled.x @ directions
        one, other = (places - places.mean(axis=0))[scaled.edge_index]
        spread = (np.square(one).sum() + np.square(other).sum()) / 2
        edges = [(one * other).sum() / spread, 2 / math.sqrt(len(one))] if spread else [0, 2]
        return cls(means, variances + means**2, np.array(edges, dtype=np.float64))


@dataclass(frozen=True, eq=False)
class Landmarks:
    directions: np.ndarray  # [F, C] float32
    source: Signature

    @classmethod
    def learn(cls, scaled: Graph, labels: np.ndarray) -> Self:
        classes = np.unique(labels[labels != NO_LABEL])
        means = np.column_stack([column_moments(scaled.x[labels == c])[0] for c in classes])
        directions = (means - means.mean(axis=1, keepdims=True)).astype(np.float32)
        return cls(directions, Signature.of(scaled, directions))

    def sign(self, scaled: Graph) -> Signature:
        return Signature.of(scaled, self.directions)

    def distance(self, one: Signature, other: Signature) -> float:
        variance = max((self.source.squares - self.source.means**2).sum(), 1e-12)
        features = np.square(one.means - other.means).sum()
        features += _SQUARES_WEIGHT * np.square(one.squares - other.squares).sum()
        apart = abs(one.edges[0] - other.edges[0]) - max(one.edges[1], other.edges[1])
        return float(features / variance + _EDGES_WEIGHT * max(apart, 0) ** 2)

    def mix_distance(self, one: Signature, other: Signature) -> float:
        """The share of nodes that would have to change class to explain the difference in means."""
        return float(np.abs(self._unmixing @ (one.means - other.means)).sum() / 2)

    @cached_property
    def _unmixing(self) -> np.ndarray:
        # The directions add up to nothing but rounding error, which must not be inverted.
        return np.linalg.pinv(self.directions, 1e-4)
