"""GraphMETRO's shift classifier: which transforms of the source a graph's nodes resemble."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from regraft.diagnostics.beliefs import sampled_rows
from regraft.diagnostics.kinds.descriptors import Describer
from regraft.diagnostics.kinds.grades import SURE
from regraft.diagnostics.kinds.network import ShiftNetwork, probabilities
from regraft.diagnostics.kinds.stand_in import stand_in
from regraft.graphs.graph import Graph
from regraft.graphs.transforms import POOL, SINGLES, TRANSFORMS, Entry, multi_hot, transform

OUTPUT_NAMES = ("no_shift", *TRANSFORMS)
_MOST_ROWS = 4096
_ROWS_PER_ENTRY = 256
_LEAST_RISE = 0.1


@dataclass(frozen=True, eq=False)
class Resemblances:
    """For "no shift" and then each transform. A score is NaN where it cannot be detected."""

    means: np.ndarray
    quantiles: np.ndarray  # [outputs, 3]
    scores: np.ndarray
    sure_scores: np.ndarray  # less what chance could have added

    def sure_score(self, name: str) -> float:
        return float(self.sure_scores[OUTPUT_NAMES.index(name)])


@dataclass(frozen=True, eq=False)
class ShiftClassifier:
    describer: Describer
    network: ShiftNetwork
    usual: np.ndarray  # [outputs] mean probabilities on the source
    variances: np.ndarray  # [outputs] over its nodes
    nodes: float
    rises: np.ndarray  # [outputs] how much each transform alone adds to its own

    @classmethod
    def train(cls, scaled: Graph, directed: bool, rng: np.random.Generator) -> Self:
        describer = Describer.learn(scaled.x[sampled_rows(scaled.num_nodes, _MOST_ROWS)])
        small = stand_in(scaled, describer.columns, directed, rng)
        of_small = replace(describer, columns=np.arange(len(describer.columns)))

        def draw(entry: Entry, count: int | None = None) -> np.ndarray:
            graph = transform(small, entry, rng, directed).graph
            rows = (
                rng.integers(graph.num_nodes, size=count) if count else np.arange(graph.num_nodes)
            )
            return of_small.describe(graph, rows)

        count = min(_ROWS_PER_ENTRY, scaled.num_nodes)
        targets = np.repeat([multi_hot(entry) for entry in POOL], count, axis=0)
        network = ShiftNetwork.train(np.vstack([draw(e, count) for e in POOL]), targets, rng)
        clean, *shifted = (
            probabilities(network.logits(draw(entry))).mean(axis=0) for entry in ((), *SINGLES)
        )
        p = _node_probabilities(describer, network, scaled)
        rises = np.diagonal([clean, *shifted]) - clean
        return cls(describer, network, p.mean(axis=0), p.var(axis=0), len(p), rises)

    def compare(self, scaled: Graph) -> Resemblances:
        p = _node_probabilities(self.describer, self.network, scaled)
        means = p.mean(axis=0)
        # Twice the variance, since an edge is counted at both of its ends.
        variances = 2 * np.maximum(p.var(axis=0), self.variances)
        errors = np.sqrt(variances * (1 / len(p) + 1 / self.nodes))
        return Resemblances(
            means,
            np.quantile(p, (0.1, 0.5, 0.9), axis=0).T,
            scores(means, self.usual, self.rises),
            scores(means - SURE * errors, self.usual, self.rises),
        )


def scores(means: np.ndarray, usual: np.ndarray, rises: np.ndarray) -> np.ndarray:
    """0 is like the source, and 1 like the transform."""
    return ((means - usual) / np.where(rises >= _LEAST_RISE, rises, np.nan)).clip(0, 1)


def _node_probabilities(describer: Describer, network: ShiftNetwork, scaled: Graph) -> np.ndarray:
    rows = sampled_rows(scaled.num_nodes, _MOST_ROWS)
    return probabilities(network.logits(describer.describe(scaled, rows)))
