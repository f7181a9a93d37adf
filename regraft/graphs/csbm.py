"""Generated graphs from a contextual stochastic block model (CSBM), and streams that drift."""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from regraft.graphs.edges import simplify_edges
from regraft.graphs.features import compact
from regraft.graphs.graph import Graph


@dataclass(frozen=True)
class BlockModel:
    """Features are a class's mean plus unit noise. Edges depend only on the two classes."""

    means: np.ndarray  # [C, F]
    class_shares: tuple[float, ...]
    nodes: int = 2000
    degree: float = 6.0
    edge_odds: float = 12.0  # an edge within a class is this many times likelier than across

    @classmethod
    def random(
        cls, rng: np.random.Generator, classes: int = 4, features: int = 32, signal: float = 1.2
    ) -> "BlockModel":
        """Equally common classes whose means have length ``signal``."""
        means = rng.normal(size=(classes, features))
        means *= signal / np.linalg.norm(means, axis=1, keepdims=True)
        return cls(means, (1 / classes,) * classes)

    def rotated(self, degrees: float, rng: np.random.Generator) -> "BlockModel":
        """Each class mean turned towards its own random direction at right angles to it."""
        lengths = np.linalg.norm(self.means, axis=1, keepdims=True)
        away = rng.normal(size=self.means.shape)
        away -= (away * self.means).sum(axis=1, keepdims=True) * self.means / lengths**2
        away *= lengths / np.linalg.norm(away, axis=1, keepdims=True)
        angle = np.radians(degrees)
        return replace(self, means=np.cos(angle) * self.means + np.sin(angle) * away)

    def translated(self, amount: float, towards: int = 0) -> "BlockModel":
        """All features moved by ``amount`` times the mean of class ``towards``."""
        return replace(self, means=self.means + amount * self.means[towards])

    def sample(self, rng: np.random.Generator) -> Graph:
        y = rng.choice(len(self.means), self.nodes, p=self.class_shares)
        x = self.means[y] + rng.normal(size=(self.nodes, self.means.shape[1]))
        graph = Graph(x=compact(x), edge_index=self._edges(y, rng), y=y)
        return simplify_edges(graph, directed=False)

    def _edges(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        same_class = float(np.square(self.class_shares).sum())
        across = self.degree / (self.nodes * (same_class * self.edge_odds + 1 - same_class))
        members = [np.flatnonzero(y == label) for label in range(len(self.means))]
        blocks = []
        for one, other in combinations_with_replacement(members, 2):
            pairs = len(one) * len(other)
            chance = min(1.0, across * self.edge_odds if one is other else across)
            drawn = rng.choice(pairs, rng.binomial(pairs, chance), replace=False)
            row, column = np.divmod(drawn, max(1, len(other)))
            # Within a class every pair has two cells, and only one may count.
            once = row < column if one is other else slice(None)
            blocks.append(np.stack([one[row[once]], other[column[once]]]))
        return np.hstack(blocks)


def drifting_stream(seed: int = 0) -> dict[str, Graph]:
    """A labelled source, then domains in the order of their names."""
    rng = np.random.default_rng(seed)
    source = BlockModel.random(rng)
    drifted = source.rotated(40, rng).translated(0.3)
    models = {
        "source": source,
        "1-steady": source,
        "2-drifted": drifted,
        "3-skewed": replace(drifted, class_shares=(0.03, 0.03, 0.47, 0.47), degree=4),
        "4-drifted-further": drifted.rotated(25, rng),
    }
    return {name: model.sample(rng) for name, model in models.items()}
