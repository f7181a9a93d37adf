"""CIA and LoRe-CIA, on examples small enough to work out by hand."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch

import regraft
from regraft.errors import InvalidGraphError
from regraft.graphs.graph import Graph
from regraft.models.devices import CPU
from regraft.training.fit import FitSettings, fit
from regraft.training.objectives import lore_cia as pairing
from regraft.training.objectives.cia import AcrossEnvironments
from regraft.training.objectives.lore_cia import (
    AmongPairs,
    hop_counts,
    links_of,
    local_pairs,
    neighbourhood_labels,
    raw_weights,
    rescaled,
)
from tests.hostile import peak_of
from tests.support import document, steady


def links(*edges):
    return links_of(Graph(np.ones((np.max(edges) + 1, 1), np.float32), np.array(edges).T))


PATH = links((0, 1), (1, 2), (2, 3), (3, 4), (4, 5))
LABELS = np.array([1, 0, 0, 0, 2, -1])
RNG = np.random.default_rng(0)


def on_the_path(labels, hops):
    pairs = local_pairs(PATH, labels, hops, RNG)
    raw = raw_weights(pairs, labels, neighbourhood_labels(PATH, labels, layers=1))
    z = torch.tensor([[5.0], [0], [1], [3], [7], [9]], requires_grad=True)
    (loss := AmongPairs(pairs, raw, labels, CPU)(z)).backward()
    return pairs, raw, loss.item(), z.grad


@pytest.mark.parametrize(("environments", "loss"), [([0, 0, 1, 1], 11), ([0, 0, 0, 0], 0)])
def test_cia_is_the_mean_squared_distance_across_environments(environments, loss):
    distance = AcrossEnvironments(np.zeros(4, int), np.array(environments), CPU)
    assert distance(torch.tensor([[0.0], [2], [3], [5]])) == pytest.approx(loss)


def test_cias_closed_form_equals_its_listed_pairs():
    rng = np.random.default_rng(0)
    (y, e), z = rng.integers(-1, 3, (2, 40)), rng.normal(size=(40, 5))
    listed = [
        np.square(z[i] - z[j]).sum()
        for i, j in combinations(np.flatnonzero((y >= 0) & (e >= 0)), 2)
        if y[i] == y[j] and e[i] != e[j]
    ]
    assert AcrossEnvironments(y, e, CPU)(torch.tensor(z)) == pytest.approx(np.mean(listed))


def test_neighbourhoods_count_training_nodes_alone():
    expected = [(2 / 3, 1 / 3, 0), (1, 0, 0), (2 / 3, 0, 1 / 3), (1 / 2, 0, 1 / 2)]
    np.testing.assert_allclose(neighbourhood_labels(PATH, LABELS, 1)[1:5], expected, atol=1e-6)


def test_pairs_weigh_most_where_the_other_classes_differ():
    pairs, raw, loss, _ = on_the_path(LABELS, hops=2)
    assert (pairs.one.tolist(), pairs.other.tolist()) == ([1, 1, 2], [2, 3, 3])
    assert raw == pytest.approx([0.9709, 33.3333, 0.9709], abs=1e-4)
    assert rescaled(raw) == pytest.approx([0, 1, 0], abs=1e-4)
    assert loss == pytest.approx(3, abs=1e-4)


def test_pairs_that_tie_all_count():
    assert on_the_path(LABELS, hops=1)[2] == pytest.approx(2.5, abs=1e-4)


def test_a_node_outside_training_gets_no_gradient_and_would_change_the_loss():
    assert on_the_path(LABELS, hops=2)[3][5] == 0
    assert on_the_path(np.append(LABELS[:5], 0), hops=2)[2] == pytest.approx(2.2690, abs=1e-4)


def test_hops_are_shortest_paths():
    ring = links((0, 1), (1, 2), (2, 3), (3, 4), (0, 4))
    assert hop_counts(ring, np.array([0]), 3).toarray().tolist() == [[0, 1, 2, 2, 1]]


def test_a_star_whose_every_pair_is_near_costs_a_bounded_number_of_pairs(monkeypatch):
    monkeypatch.setattr(pairing, "MOST_PAIRS", 1000)
    monkeypatch.setattr(pairing, "_REACHED_AT_ONCE", 2**17)
    nodes, found = 20_000, []
    star = links(*((0, leaf) for leaf in range(1, nodes)))
    peak = peak_of(lambda: found.extend(local_pairs(star, np.zeros(nodes, int), 3, RNG)))
    assert 1000 <= len(found[0]) < 2000 and peak < nodes**2 / 20


def test_cia_without_environments_says_how_to_give_some():
    with pytest.raises(InvalidGraphError, match=r"environment: cia needs .* several source graphs"):
        fit([steady()], FitSettings(objective="cia"))


def test_lore_cia_warns_when_it_has_nothing_to_align():
    lone = replace(steady(nodes=100), edge_index=np.zeros((2, 0), int))
    with pytest.warns(UserWarning, match="nothing to align"):
        regraft.fit(document(lone) | {"y": lone.y}, objective="lore-cia", device="cpu")
