"""With the thresholds lowered, a small graph takes the paths of a huge one."""

from dataclasses import replace

import numpy as np
import pytest

from regraft.adaptation.methods import base
from regraft.adaptation.step import step
from regraft.graphs import edges, sampling
from regraft.schemas import Settings
from tests.support import drifted, score, steady


@pytest.fixture(autouse=True)
def lowered(monkeypatch):
    monkeypatch.setattr(base, "MOST_TRAINING_NODES", 1000)
    monkeypatch.setattr(sampling, "_MOST_DIVIDED_NODES", 1000)
    monkeypatch.setattr(edges, "_ENOUGH_EDGES", 5000)


def test_training_on_a_part_gains_on_the_whole_and_a_seed_fixes_it(bundle, monkeypatch):
    graph, sizes, train = drifted(nodes=6000), [], base.Problem.training.func
    monkeypatch.setattr(
        base.Problem.training, "func", lambda t: sizes.append(part := train(t)) or part
    )
    one, again = (step(bundle.source, bundle.version, (), graph, Settings()) for _ in range(2))
    assert [part.num_nodes for part in sizes] == [1000, 1000] and one.report == again.report
    frozen = score(bundle.source, bundle.version, graph)
    assert score(bundle.source, one.candidates["retrained"], graph) > frozen + 0.05
    assert score(bundle.source, one.version, graph) > frozen + 0.05


def test_a_grown_sample_keeps_neighbours_together_and_lone_nodes_their_share():
    linked = steady(nodes=10_000, degree=8)
    graph = replace(linked, x=np.vstack([linked.x, linked.x + 100]), y=None)
    sample = sampling.local_sample(graph, 1000, 10**6, np.random.default_rng(0))
    assert sample.num_nodes == 1000 and 450 < (sample.x[:, 0] > 50).sum() < 550
    assert sample.num_edges > 450  # 500 nodes drawn evenly would have 100
    bare = sampling.local_sample(graph.without_edges(), 1000, 10, np.random.default_rng(0))
    assert bare.num_nodes == 1000
