"""What is frozen of the source in order to name a shift, and a graph's comparison with it.

It all concerns nodes, and needs no model. Classes serve only to tell a change of their mix from
one of the features or the edges.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from regraft.diagnostics.kinds.class_mix import class_mix_score
from regraft.diagnostics.kinds.classifier import Resemblances, ShiftClassifier
from regraft.diagnostics.kinds.columns import ColumnChanges, Columns
from regraft.diagnostics.kinds.links import Links
from regraft.graphs.graph import Graph
from regraft.graphs.transforms import STRENGTH
from regraft.schemas import KIND_FLAG

_SLIGHT_SHARE = 0.005
_RISE_PER_FALL = 0.25  # a class that has grown may be better linked than the others


@dataclass(frozen=True, eq=False)
class Comparison:
    """Finer scores by name, without those that cannot be computed."""

    features: dict[str, float]
    structure: dict[str, float]
    columns: ColumnChanges
    resemblances: Resemblances


@dataclass(frozen=True, eq=False)
class Reference:
    columns: Columns
    links: Links
    classifier: ShiftClassifier

    @classmethod
    def learn(
        cls,
        scaled: Graph,
        directed: bool,
        rng: np.random.Generator,
        classes: np.ndarray | None = None,
        class_count: int = 1,
    ) -> Self:
        """``classes`` are ``[N]``: the known or the likeliest class of every node."""
        classes = np.zeros(scaled.num_nodes, dtype=np.int64) if classes is None else classes
        return cls(
            Columns.learn(scaled.x, classes, class_count),
            Links.of(scaled),
            ShiftClassifier.train(scaled, directed, rng),
        )

    def compare(self, scaled: Graph, believed: np.ndarray | None = None) -> Comparison:
        """``believed`` are the ``[C]`` estimated shares of the graph's nodes in each class."""
        columns, like = self.columns.compare(scaled.x, believed), self.classifier.compare(scaled)
        moved = {"all_columns": columns.overall, "one_column": columns.each.max()}
        features = _known(moved | {"noise": like.sure_score("add_noise")})
        if not scaled.num_edges and not self.links.edges:
            return Comparison(features, {}, columns, like)
        fall = self._thinning(columns.mix, believed, scaled.num_nodes)
        rise, now = _RISE_PER_FALL * fall, Links.of(scaled)
        sparser = np.fmax(like.sure_score("drop_nodes"), like.sure_score("drop_edges"))
        structure = {
            "degree": self.links.degree_score(now, fall, rise),
            "hubs": self.links.unevenness_score(now, fall),
            "likeness": self.links.likeness_score(now, math.exp(-fall), 1 - max(moved.values())),
            "sparser": sparser - fall / -math.log(1 - STRENGTH),
            "denser": like.sure_score("add_edges") - rise / math.log(1 + STRENGTH),
        }
        return Comparison(features, _known(structure), columns, like)

    def _thinning(self, mix: np.ndarray, believed: np.ndarray | None, nodes: int) -> float:
        """The logarithm of the least factor by which nodes would have to go to leave this mix.

        Their edges would go with them, so such a fall in degree is put down to the class mix.
        """
        shares, source_nodes = self.columns.shares, self.columns.sizes.sum()
        change = class_mix_score(mix if believed is None else believed, shares, nodes, source_nodes)
        growth = (mix + _SLIGHT_SHARE) / (shares + _SLIGHT_SHARE)
        return min(change / KIND_FLAG, 1) * math.log(growth.max())


def _known(scores: dict[str, float]) -> dict[str, float]:
    return {name: max(float(score), 0) for name, score in scores.items() if not math.isnan(score)}
