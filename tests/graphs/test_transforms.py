from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse

from regraft.graphs import transforms
from regraft.graphs.edges import simplify_edges
from regraft.graphs.graph import Graph
from regraft.graphs.transforms import POOL, Transformed, multi_hot, transform


def linked(nodes, edges, directed=False):
    x = np.arange(1, nodes + 1, dtype=np.float32)[:, None]
    edge_index = np.array(edges, dtype=np.int64).reshape(-1, 2).T
    return simplify_edges(Graph(x, edge_index, y=np.arange(nodes)), directed)


def ring(nodes, directed=False):
    return linked(nodes, [(at, (at + 1) % nodes) for at in range(nodes)], directed)


def pairs(graph):
    return set(map(tuple, graph.y[graph.edge_index].T.tolist()))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_kept_rows_compose():
    first, second = Transformed(ring(4), np.array([1, 3, 4, 6])), Transformed(ring(2), [0, 2])
    assert first.followed_by(second).kept.tolist() == [1, 4]


def test_the_pool_and_its_targets():
    assert len(POOL) == 14
    assert sum(multi_hot(entry).sum() for entry in POOL) == 22
    assert multi_hot((1, 3)).tolist() == [0, 1, 0, 1, 0, 0]
    assert multi_hot(()).tolist() == [1, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("entry", POOL)
@pytest.mark.parametrize("directed", [False, True])
def test_labels_follow_their_nodes_and_edges_stay_simple(entry, directed, rng):
    for graph in (ring(40, directed), linked(1, []), linked(2, [(0, 1)])):
        changed, kept = transform(graph, entry, rng, directed)
        assert changed.y.tolist() == kept.tolist() != []
        assert np.array_equal(simplify_edges(changed, directed).edge_index, changed.edge_index)


def test_a_subgraph_is_the_fewest_balls_that_hold_a_quarter(rng):
    ball, kept = transforms.random_subgraph(ring(20), rng, False)
    assert (len(kept), ball.num_edges) == (5, 4)
    assert 250 <= len(transforms.random_subgraph(ring(1000), rng, False).kept) < 255


def test_half_of_the_nodes_or_edges_go(rng):
    graph = ring(4000)
    assert len(transforms.drop_nodes(graph, rng, False).kept) == pytest.approx(2000, abs=100)
    thinned = transforms.drop_edges(graph, rng, False).graph
    assert pairs(thinned) < pairs(graph)
    assert thinned.num_edges == pytest.approx(2000, abs=100)


def test_added_edges_are_new_and_stop_at_a_complete_graph(rng):
    graph = replace(ring(10), edge_weight=np.full(10, 3, dtype=np.float32))
    grown = transforms.add_edges(graph, rng, False).graph
    assert pairs(grown) > pairs(graph)
    assert grown.edge_weight.tolist() == [3] * 15
    nearly_complete = linked(9, list(combinations(range(9), 2))[2:])
    assert transforms.add_edges(nearly_complete, rng, False).graph.num_edges == 36


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_noise_is_half_of_each_columns_deviation(layout, rng):
    x = np.tile(np.float32([[0, 0, 7], [2, 20, 7]]), (2000, 1))
    noisy = transforms.add_noise(replace(ring(4000), x=layout(x)), rng, False).graph.x
    assert noisy.dtype == np.float32
    assert (noisy - x).std(axis=0) == pytest.approx([0.5, 5, 0], rel=0.05)
