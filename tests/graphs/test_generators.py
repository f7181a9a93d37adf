from dataclasses import replace

import numpy as np
import pytest

from regraft.graphs.csbm import BlockModel, drifting_stream
from regraft.graphs.sampling import bounded_subgraph, local_order
from tests.support import WORLD, parse, steady


def test_a_block_model_has_the_stated_degree_and_homophily():
    rng = np.random.default_rng(0)
    model = replace(BlockModel.random(rng, classes=2), nodes=4000, degree=10, edge_odds=5)
    graph = model.sample(rng)
    assert 2 * graph.num_edges / graph.num_nodes == pytest.approx(10, rel=0.03)
    ends = graph.y[graph.edge_index]
    assert (ends[0] == ends[1]).mean() == pytest.approx(5 / 6, abs=0.01)
    np.testing.assert_allclose(graph.x[graph.y == 1].mean(axis=0), model.means[1], atol=0.1)


def test_rotation_turns_each_mean_by_the_angle():
    turned = WORLD.rotated(60, np.random.default_rng(0)).means
    np.testing.assert_allclose(np.linalg.norm(turned, axis=1), 1.2)
    np.testing.assert_allclose((turned * WORLD.means).sum(axis=1), 1.2**2 / 2)


def test_a_seed_fixes_the_stream():
    first, again, other = (drifting_stream(seed)["2-drifted"].digest() for seed in (0, 0, 1))
    assert first == again != other


def test_a_local_sample_keeps_more_edges_than_a_random_one():
    graph, rng = steady(), np.random.default_rng(0)
    order = local_order(graph, rng)
    assert sorted(order) == list(range(graph.num_nodes))
    scattered = graph.subgraph(rng.permutation(graph.num_nodes)[:100])
    assert graph.subgraph(order[:100]).num_edges > 2 * scattered.num_edges
    assert bounded_subgraph(graph, np.sort(order[:100]), 10, rng).num_edges == 10


def test_a_graph_without_edges_has_an_order_too():
    assert sorted(local_order(parse(x=[[1]] * 3, edges=[]), np.random.default_rng(0))) == [0, 1, 2]
