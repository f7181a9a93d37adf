import math
from types import SimpleNamespace

import numpy as np
import pytest

from regraft.adaptation.caution import Stakes

NODES = 2500
CHANGED = 100
LUCK = 1.5 * math.sqrt(CHANGED) / NODES


def stakes(gains, if_not_misled=0.0, nodes=NODES, edges=()):
    """Of changing the first nodes' answers, which gains ``gains`` under equally likely mixes."""
    served = np.tile([1.0, 0], (nodes, 1))
    other = np.vstack([served[:CHANGED, ::-1], served[CHANGED:]])

    def beliefs(values):
        return SimpleNamespace(
            chances=np.full(len(values), 1 / len(values)),
            expected=lambda _, scores: 0.5 + np.array(values) * (scores is other),
        )

    reading = SimpleNamespace(
        beliefs=beliefs(gains),
        beliefs_if_not_misled=beliefs([if_not_misled]),
        calibration=SimpleNamespace(summary=SimpleNamespace(metric="accuracy", edge_kappa=0.5)),
        items=SimpleNamespace(edge_index=np.array(edges, dtype=int).reshape(2, -1)),
        edge_trust=1,
    )
    return Stakes(reading, served), other


def cautious(*arguments, **changes):
    found, other = stakes(*arguments, **changes)
    return found.cautious_gain(other)


def test_a_loss_under_one_mix_counts_twice():
    found, other = stakes([0.1, -0.02])
    assert found.gain(other) == pytest.approx(0.04) and found.changed(other) == CHANGED / NODES
    assert found.cautious_gain(other) == pytest.approx(0.03 - LUCK)


@pytest.mark.parametrize(
    ("if_not_misled", "counted"), [(0.05, 0), (-0.03, -0.03), (-0.5, -0.08)], ids=str
)
def test_a_loss_if_the_model_is_right_counts_up_to_a_limit(if_not_misled, counted):
    assert cautious([0.2], if_not_misled) == pytest.approx(0.2 + counted - LUCK)


def test_that_limit_falls_where_the_sources_mix_would_lose_too():
    assert cautious([-0.3, 0.9], -0.5) == pytest.approx(0.15 - 0.3 - LUCK)


def test_linked_nodes_win_or_lose_together():
    pairs = np.arange(CHANGED).reshape(2, -1)
    assert cautious([0.1], edges=pairs) == pytest.approx(0.1 - LUCK * math.sqrt(1.5))
    assert cautious([0.1], edges=pairs + CHANGED) == pytest.approx(0.1 - LUCK)


def test_a_small_graph_must_show_more():
    assert cautious([0.1], nodes=1000) == pytest.approx(0.1 - (1.5 + 2.3 / 2) * 10 / 1000)
