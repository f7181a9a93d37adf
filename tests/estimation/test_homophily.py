import numpy as np
import pytest

from regraft.estimation.homophily import (
    EdgeEvidence,
    covariance_along,
    edge_kappa,
    feature_homophily,
)
from regraft.graphs.features import compact
from regraft.graphs.graph import Graph
from tests.support import steady


def test_kappa_by_hand():
    # Three of four edges agree. Ends are 5/8 and 3/8 of the classes, so chance is 34/64.
    labels, edges = np.array([0, 0, 0, 1, 1]), np.array([[0, 1, 3, 2], [1, 2, 4, 3]])
    assert edge_kappa(labels, edges) == pytest.approx((48 - 34) / (64 - 34))


def test_kappa_is_undefined_without_edges_or_with_one_class():
    assert edge_kappa(np.array([0, 1]), np.zeros((2, 0), dtype=int)) is None
    assert edge_kappa(np.array([1, 1, 0]), np.array([[0], [1]])) is None


def noisy(labels, share, rng):
    return np.where(rng.random(len(labels)) < share, rng.integers(3, size=len(labels)), labels)


def test_the_error_of_a_rise_in_kappa_is_its_spread_over_fresh_edges():
    rng, graph = np.random.default_rng(0), steady(nodes=5000)
    posteriors, before, after = (noisy(graph.y, share, rng) for share in (0.9, 0.4, 0.1))
    draws = (graph.edge_index[:, rng.choice(graph.num_edges, 400)] for _ in range(1000))
    rises, errors = np.array([EdgeEvidence(e, posteriors).rise(before, after) for e in draws]).T
    assert rises.mean() > 0.1 and errors.mean() == pytest.approx(rises.std(), rel=0.15)


def test_only_agreement_beyond_the_posteriors_own_counts():
    rng, graph = np.random.default_rng(0), steady()
    worst, worse, posteriors = (noisy(graph.y, share, rng) for share in (0.9, 0.5, 0.2))
    evidence = EdgeEvidence(graph.edge_index, posteriors)
    assert evidence.rise(worst, worse) == (0, 0)
    assert evidence.rise(worst, graph.y) == evidence.rise(posteriors, graph.y) > (0, 0)


def test_the_covariance_along_edges_by_hand():
    # A star's two edges weigh 1/2 + 1 each, and the lone edge 1 + 1. Products: 2, -1 and 12.
    edges, scores = np.array([[0, 0, 3], [1, 2, 4]]), np.array([[1.0], [2], [-1], [3], [4]])
    covariance, error = covariance_along(edges, scores)
    assert covariance == pytest.approx(0.3 * 2 - 0.3 * 1 + 0.4 * 12)
    assert error == pytest.approx(np.linalg.norm([0.3 * 3.1, 0.3 * 6.1, 0.4 * 6.9]))


@pytest.mark.parametrize("padding", [0, 50], ids=["dense", "sparse"])
def test_the_homophily_of_features_by_hand(padding):
    # Centred, the column is 1, 1, -1, -1, so the edges' products are 1, 1 and -1.
    x = compact(np.pad([[2.0], [2], [0], [0]], ((0, 0), (0, padding))))
    homophily, error = feature_homophily(Graph(x, np.array([[0, 2, 1], [1, 3, 2]])))
    assert (homophily, error) == pytest.approx((1 / 3, np.sqrt(8 / 9 / 3)))
