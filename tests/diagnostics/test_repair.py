from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from regraft.diagnostics.class_mix.feature_means import FeatureMeans
from regraft.diagnostics.repair import feature_repair
from tests.support import FEATURES, reading, steady

EVEN, SKEWED = np.array([0.5, 0.5]), np.array([0.9, 0.1])
MEANS = np.array([[1.0, 0, 2], [-1, 0, 4]])
RATES = np.random.default_rng(0).gamma(2, 0.03, size=(2, 200))


def measurements(mix, seed):
    rng = np.random.default_rng(seed)
    y = rng.choice(2, 5000, p=mix)
    return MEANS[y] + rng.normal(size=(len(y), 3)), y


def words(mix, seed, length=1):
    rng = np.random.default_rng(seed)
    y = rng.choice(2, 2000, p=mix)
    return sparse.csr_array(rng.poisson(length * RATES[y]).astype(np.float32)), y


def learnt(x, y):
    return FeatureMeans.learn(x, y, 2, np.random.default_rng(0))


def repair_to(known, mix, x):
    return feature_repair(known, x, np.outer([-100, 100], np.ones(x.shape[1])))(mix)


def test_a_change_of_units_and_an_offset_are_undone():
    x, _ = measurements(EVEN, 1)
    repair = repair_to(learnt(*measurements(EVEN, 0)), EVEN, x * [3, 0.5, 1] + [0, 2, -5])
    assert repair.scale == pytest.approx([3, 0.5, 1], rel=0.05)
    assert repair.centre == pytest.approx([0, 2, -5], abs=0.2)


def test_what_a_change_of_mix_explains_is_left_alone():
    known, (x, _) = learnt(*measurements(EVEN, 0)), measurements(SKEWED, 1)
    repair = repair_to(known, SKEWED, x)
    assert repair.scale.tolist() == [1, 1, 1] and repair.centre == pytest.approx([0] * 3, abs=0.08)
    # The wrong mix would take the first column's mean of 0.8 for an offset.
    assert repair_to(known, EVEN, x).centre[0] == pytest.approx(0.8, abs=0.08)


def test_a_column_that_is_stuck_is_put_at_its_usual_mean_and_not_stretched():
    x, _ = measurements(EVEN, 1)
    x[:, 2] = 50
    repair = repair_to(learnt(*measurements(EVEN, 0)), EVEN, x)
    assert repair.scale[2] == 1 and repair.apply(x)[0, 2] == pytest.approx(3, abs=0.08)


def test_shorter_documents_get_their_usual_total_and_stay_sparse():
    x, _ = words(EVEN, 1, length=0.5)
    repair = repair_to(learnt(*words(EVEN, 0)), EVEN, x)
    assert repair.scale == pytest.approx([0.5] * 200, abs=0.02)
    assert repair.apply(x).nnz == x.nnz


def test_repair_wins_back_what_faulty_columns_cost(bundle):
    def hits(log_p):
        return (log_p.argmax(axis=1) == graph.y).mean()

    graph, faults = steady(), np.arange(FEATURES) % 4
    faulty = replace(graph, x=np.float32(graph.x * (1 + 4 * (faults == 0)) + 2 * (faults == 1)))
    sound, read = reading(bundle, graph), reading(bundle, faulty)
    assert (
        hits(read.fitted_log_p) + 0.1 < hits(sound.fitted_log_p) < hits(read.repaired_log_p) + 0.03
    )


def test_drift_that_the_means_take_for_one_class_is_repaired_to_the_believed_mix(bundle):
    graph = steady()
    towards = graph.x[graph.y == 0].mean(axis=0) - graph.x.mean(axis=0)
    sound, read = (reading(bundle, replace(graph, x=graph.x + far * towards)) for far in (0, 0.6))
    assert read.means.shares[0] > 0.65 and read.beliefs.mix[0] < 0.5
    assert np.abs(read.repaired.x - sound.repaired.x).max() < 0.2 * np.abs(towards).max()
