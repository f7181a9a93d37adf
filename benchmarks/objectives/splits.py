"""One graph whose nodes are for training, validation or the test."""

from dataclasses import dataclass, replace

import numpy as np

from regraft.graphs.graph import NO_LABEL, Graph

_DEGREE_BINS = 10


@dataclass(frozen=True)
class Split:
    source: Graph  # without the test nodes' labels
    tested: Graph  # with those labels alone

    @classmethod
    def of(cls, graph: Graph, part: np.ndarray) -> "Split":
        """``part`` is 0 for a training node, 1 for a validation node and 2 for a test node."""
        assert graph.y is not None
        known, hidden = (np.where(rows, graph.y, NO_LABEL) for rows in (part < 2, part == 2))
        source = replace(graph, y=known, train_mask=part == 0, val_mask=part == 1)
        return cls(source, replace(graph.without_labels(), y=hidden))


def at_random(graph: Graph, rng: np.random.Generator) -> Split:
    """80, 10 and 10 percent."""
    return Split.of(
        graph, np.digitize(rng.permutation(graph.num_nodes) / graph.num_nodes, [0.8, 0.9])
    )


def by_degree(graph: Graph) -> Split:
    """About 60, 20 and 20 percent from the highest degree down, cut between distinct degrees."""
    _, rank, counts = np.unique(-graph.degrees, return_inverse=True, return_counts=True)
    middle = ((counts.cumsum() - counts / 2) / graph.num_nodes)[rank]
    environment = (middle / 0.6 * _DEGREE_BINS).astype(int)
    return Split.of(replace(graph, environment=environment), np.digitize(middle, [0.6, 0.8]))
