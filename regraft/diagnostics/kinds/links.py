"""Direct statistics of the edges: how many, how unevenly spread, and between how alike nodes."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from regraft.diagnostics.beliefs import sampled_rows
from regraft.diagnostics.edge_trust import FEWEST_EDGES, feature_likeness
from regraft.diagnostics.kinds.grades import SURE, graded
from regraft.graphs.graph import Graph

_MOST_EDGES = 8192
_FLAGGED_DEGREE = 0.15
_FLAGGED_UNEVENNESS = 0.5
_FLAGGED_LIKENESS = 0.2
_SLIGHT_LIKENESS = 0.01


@dataclass(frozen=True)
class Measure:
    value: float
    error: float

    def beyond(self, usual: "Measure", below: float, above: float) -> float:
        """How far it surely is outside a range around the usual value."""
        change = self.value - usual.value
        return max(-change - below, change - above) - SURE * math.hypot(self.error, usual.error)


@dataclass(frozen=True)
class Links:
    edges: float
    degree: Measure  # the logarithm of its mean
    unevenness: Measure  # log(E[d(d - 1)] / E[d]²), which dropping edges at random leaves alone
    likeness: Measure  # the correlation of linked nodes' features

    @classmethod
    def of(cls, scaled: Graph) -> Self:
        degrees, nodes = scaled.degrees.astype(np.float64), scaled.num_nodes
        pairs = degrees * (degrees - 1)
        ends, paths = degrees.sum() + 1, pairs.sum() + 1
        # By the delta method, doubled because linked nodes' degrees are not independent.
        degree_variance = 2 * (nodes * degrees.var() / ends**2 + 1 / ends)
        uneven_variance = 2 * (nodes * (pairs / paths - 2 * degrees / ends).var() + 1 / paths)
        return cls(
            scaled.num_edges,
            Measure(math.log(ends / nodes), math.sqrt(degree_variance)),
            Measure(math.log(paths * nodes / ends**2), math.sqrt(uneven_variance)),
            _likeness(scaled),
        )

    def degree_score(self, now: "Links", fall: float, rise: float) -> float:
        """``fall`` and ``rise`` are already accounted for."""
        return float(graded(now.degree.beyond(self.degree, fall, rise), _FLAGGED_DEGREE))

    def unevenness_score(self, now: "Links", leeway: float) -> float:
        effect = now.unevenness.beyond(self.unevenness, leeway, leeway)
        return float(graded(effect, _FLAGGED_UNEVENNESS))

    def likeness_score(self, now: "Links", mix_kept: float, features_kept: float) -> float:
        """It is read off the features and owed to the classes, so it may vary as far as they do.

        Both are factors, which are 1 for no change.
        """
        size, least = abs(self.likeness.value), mix_kept * features_kept
        weaker, stronger = size * (1 - least), size * (1 / max(least * features_kept, 0.01) - 1)
        below, above = (weaker, stronger) if self.likeness.value > 0 else (stronger, weaker)
        effect = now.likeness.beyond(self.likeness, below, above)
        return float(graded(effect / max(size, _SLIGHT_LIKENESS), _FLAGGED_LIKENESS))


def _likeness(scaled: Graph) -> Measure:
    if scaled.num_edges < FEWEST_EDGES:
        return Measure(0, 1)
    edges = scaled.edge_index[:, sampled_rows(scaled.num_edges, _MOST_EDGES)]
    nodes, renumbered = np.unique(edges, return_inverse=True)
    value, error = feature_likeness(Graph(scaled.x[nodes], renumbered.reshape(2, -1)))
    return Measure(value + 1 / len(nodes), error)  # centring makes a few nodes look unlike
