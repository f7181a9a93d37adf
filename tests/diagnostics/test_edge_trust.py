from dataclasses import replace

import numpy as np
import pytest

from regraft.diagnostics.edge_trust import FEWEST_EDGES, covariance_along, feature_likeness
from regraft.graphs.features import compact
from regraft.graphs.graph import Graph
from tests.support import CLASSES, WORLD, reading, steady


def test_the_covariance_along_edges_by_hand():
    # A star's two edges weigh 1/2 + 1 each, and the lone edge 1 + 1. Products: 2, -1 and 12.
    edges, scores = np.array([[0, 0, 3], [1, 2, 4]]), np.array([[1.0], [2], [-1], [3], [4]])
    covariance, error = covariance_along(edges, scores)
    assert covariance == pytest.approx(0.3 * 2 - 0.3 * 1 + 0.4 * 12)
    assert error == pytest.approx(np.linalg.norm([0.3 * 3.1, 0.3 * 6.1, 0.4 * 6.9]))


@pytest.mark.parametrize(
    "graph",
    [
        steady(),
        steady(degree=1),
        steady(class_shares=(1, 0, 0)),
        steady(edge_odds=0.1).with_edges(np.arange(FEWEST_EDGES - 1)),
        steady().without_edges(),
    ],
    ids=["like the source", "thinned", "one class", "too few edges to tell", "no edges"],
)
def test_edges_are_trusted_unless_shown_to_mislead(bundle, graph):
    assert reading(bundle, graph).edge_trust == 1


def test_trust_falls_as_edges_stop_joining_like_nodes(bundle):
    weak, random, opposed = (
        reading(bundle, steady(edge_odds=odds)).edge_trust for odds in (2, 1, 0.1)
    )
    assert 1 > weak > random > opposed == 0


def test_where_edges_mislead_nodes_are_judged_by_their_own_features(bundle):
    graph = steady(edge_odds=0.1)
    read = reading(bundle, graph)
    fitted, believed = (
        (s.argmax(axis=1) == graph.y).mean() for s in (read.fitted_log_p, read.scores)
    )
    assert believed > fitted + 0.1
    assert read.edge_worth("accuracy", 0.5, graph.edge_index) == 0


@pytest.mark.parametrize("padding", [0, 50], ids=["dense", "sparse"])
def test_the_likeness_of_features_by_hand(padding):
    # Centred, the column is 1, 1, -1, -1, so the edges' products are 1, 1 and -1.
    x = compact(np.pad([[2.0], [2], [0], [0]], ((0, 0), (0, padding))))
    likeness, error = feature_likeness(Graph(x, np.array([[0, 2, 1], [1, 3, 2]])))
    assert (likeness, error) == pytest.approx((1 / 3, np.sqrt(8 / 9 / 3)))


def test_edges_stay_trusted_when_it_is_the_features_that_the_model_cannot_read(bundle):
    # Turn the classes' differences into directions that the source never used.
    unused = np.linalg.svd(WORLD.means)[2][CLASSES:]
    means = WORLD.means @ np.linalg.pinv(WORLD.means) @ unused[:CLASSES]
    means *= np.linalg.norm(WORLD.means) / np.linalg.norm(means)
    linked = steady(means=means, nodes=3000)
    assert reading(bundle, linked).edge_trust == 1
    assert reading(bundle, replace(linked, x=linked.x[::-1])).edge_trust < 0.5
