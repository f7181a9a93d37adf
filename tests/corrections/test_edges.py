from dataclasses import replace

import numpy as np
import pytest

from regraft.estimation.homophily import FEWEST_EDGES
from tests.support import CLASSES, WORLD, assessed, corrected_hits, steady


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
    assert assessed(bundle, graph).correction.edge_trust == 1


def test_trust_falls_as_edges_stop_joining_like_nodes(bundle):
    weak, random, opposed = (
        assessed(bundle, steady(edge_odds=odds)).correction.edge_trust for odds in (2, 1, 0.1)
    )
    assert 1 > weak > random > opposed == 0


def test_where_edges_mislead_nodes_are_judged_by_their_own_features(bundle):
    graph = steady(edge_odds=0.1)
    fitted, corrected = corrected_hits(bundle, graph)
    assert corrected > fitted + 0.1 and assessed(bundle, graph).estimator.edges is None


def test_edges_stay_trusted_when_it_is_the_features_that_the_model_cannot_read(bundle):
    # Turn the classes' differences into directions that the source never used.
    unused = np.linalg.svd(WORLD.means)[2][CLASSES:]
    means = WORLD.means @ np.linalg.pinv(WORLD.means) @ unused[:CLASSES]
    means *= np.linalg.norm(WORLD.means) / np.linalg.norm(means)
    linked = steady(means=means, nodes=3000)
    assert assessed(bundle, linked).correction.edge_trust == 1
    assert assessed(bundle, replace(linked, x=linked.x[::-1])).correction.edge_trust < 0.5
