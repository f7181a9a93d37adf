from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from regraft.diagnostics.spikes import Ranges
from regraft.models.scaling import cut_off
from tests.support import reading, steady

SOURCE, LATER = np.random.default_rng(0).normal(size=(2, 2000, 3)).astype(np.float32)


def cut(x, source=SOURCE):
    return cut_off(x, Ranges.learn(source).bounds(x))


@pytest.mark.parametrize("share", [0.001, 0.3])
@pytest.mark.parametrize("value", [-99, 20])
def test_wild_values_are_cut_off_and_nothing_else_is(value, share):
    x, wild = LATER.copy(), round(share * len(LATER))
    x[:wild, 0] = value
    assert 3 < cut(x)[0, 0] * np.sign(value) < 9
    assert (cut(x)[wild:, 0] == x[wild:, 0]).mean() > 0.995
    assert np.array_equal(cut(x)[:, 1:], x[:, 1:])


@pytest.mark.parametrize("x", [LATER, LATER + 30, LATER * 10, LATER / 10, LATER[:1]])
def test_an_offset_or_a_change_of_units_is_no_spike(x):
    assert np.array_equal(cut(x), x)


def test_a_rare_class_that_lay_far_out_in_the_source_too_is_no_spike():
    source, x = SOURCE.copy(), LATER.copy()
    source[:20] += 25
    x[:100] += 25
    assert np.array_equal(cut(x, source), x)


def test_sparse_features_are_cut_off_as_dense_ones_are():
    source, x = (np.hstack([part, np.eye(2000, 40, dtype=np.float32)]) for part in (SOURCE, LATER))
    x[0, 0] = x[5, 10] = 50
    result = cut(sparse.csr_array(x), sparse.csr_array(source))
    assert np.array_equal(result.toarray(), cut(x, source))
    assert result[0, 0] < 5 and result[5, 10] == 50  # a count has no bulk to judge it by


def test_repair_wins_back_what_spikes_cost(bundle):
    def hits(log_p):
        return (log_p.argmax(axis=1) == graph.y).mean()

    graph = steady()
    spikes = 60 * (np.random.default_rng(0).random(graph.x.shape) < 0.02)
    sound, read = (
        reading(bundle, graph),
        reading(bundle, replace(graph, x=np.float32(graph.x + spikes))),
    )
    assert (
        hits(read.fitted_log_p) + 0.1 < hits(sound.fitted_log_p) < hits(read.repaired_log_p) + 0.04
    )
