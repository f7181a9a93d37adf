"""Gconda's Theorem 3.1, with the signs that the paper drops, against a simulation of its model.

After one mean over D neighbours, class y has the mean (r·y - δ)·μ and noise 1/√D, where r is the
signed homophily and δ the translation. The source's best rule is the sign along μ.
"""

import numpy as np
import pytest
from scipy.stats import norm

from regraft.graphs.graph import Graph
from regraft.models.devices import CPU
from regraft.models.tensors import GraphTensors
from regraft.tasks.metrics import accuracy

DEGREE, NODES = 4, 100_000


@pytest.mark.parametrize(
    ("r", "delta", "error", "shift"), [(-0.5, 0, 0.841345, 1), (0.2, 0.5, 0.403252, 0.322495)]
)
def test_error_and_conditional_shift(r, delta, error, shift):
    a, b = norm.cdf(DEGREE**0.5 * np.array([r - delta, r + delta]))
    assert 1 - (a + b) / 2 == pytest.approx(error, abs=1e-5)
    assert ((b - a) / 2 if r >= 0 else 1 - (b - a) / 2) == pytest.approx(shift, abs=1e-5)

    rng = np.random.default_rng(0)
    y = rng.integers(2, size=NODES)
    centres = np.repeat(np.arange(NODES), DEGREE)
    leaves = r * (2 * y[centres] - 1) - delta + rng.normal(size=len(centres))
    x = np.concatenate([np.zeros(NODES), leaves]).astype(np.float32)[:, None]
    stars = Graph(x, np.stack([NODES + np.arange(len(centres)), centres]))
    graph = GraphTensors.of(stars, directed=True, device=CPU)
    h = graph.adjacency.neighbour_mean(graph.x)[:NODES, 0].numpy()
    assert 1 - accuracy(h > 0, y) == pytest.approx(error, abs=0.005)
    assert ((h > 0) != (r * (h + delta) > 0)).mean() == pytest.approx(shift, abs=0.005)
