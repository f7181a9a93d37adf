from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from regraft.corrections.features import Ranges, clipped, fit_repair
from regraft.estimation.moments import FeatureMeans
from tests.support import FEATURES, assessed, corrected_hits, steady

EVEN, SKEWED = np.array([0.5, 0.5]), np.array([0.9, 0.1])
MEANS = np.array([[1.0, 0, 2], [-1, 0, 4]])
RATES = np.random.default_rng(0).gamma(2, 0.03, size=(2, 200))
SOURCE, LATER = np.random.default_rng(0).normal(size=(2, 2000, 3)).astype(np.float32)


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
    return fit_repair(known, mix, x, np.outer([-100, 100], np.ones(x.shape[1])))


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
    graph, faults = steady(), np.arange(FEATURES) % 4
    faulty = replace(graph, x=np.float32(graph.x * (1 + 4 * (faults == 0)) + 2 * (faults == 1)))
    (sound, _), (harmed, repaired) = (corrected_hits(bundle, one) for one in (graph, faulty))
    assert harmed + 0.1 < sound < repaired + 0.03


def test_drift_that_the_means_take_for_one_class_is_repaired_to_the_posteriors_mix(bundle):
    graph = steady()
    towards = graph.x[graph.y == 0].mean(axis=0) - graph.x.mean(axis=0)
    sound, read = (assessed(bundle, replace(graph, x=graph.x + far * towards)) for far in (0, 0.6))
    assert read.moments.shares[0] > 0.65 and read.posterior.mixes.mean[0] < 0.5
    assert (
        np.abs(read.estimator.repaired.x - sound.estimator.repaired.x).max()
        < 0.2 * np.abs(towards).max()
    )


def cut(x, source=SOURCE):
    return clipped(x, Ranges.learn(source).bounds(x))


@pytest.mark.parametrize("share", [0.001, 0.3])
@pytest.mark.parametrize("value", [-99, 20])
def test_outliers_are_clipped_and_nothing_else_is(value, share):
    x, wild = LATER.copy(), round(share * len(LATER))
    x[:wild, 0] = value
    assert 3 < cut(x)[0, 0] * np.sign(value) < 9
    assert (cut(x)[wild:, 0] == x[wild:, 0]).mean() > 0.995
    assert np.array_equal(cut(x)[:, 1:], x[:, 1:])


@pytest.mark.parametrize("x", [LATER, LATER + 30, LATER * 10, LATER / 10, LATER[:1]])
def test_an_offset_or_a_change_of_units_is_no_outlier(x):
    assert np.array_equal(cut(x), x)


def test_a_rare_class_that_lay_far_out_in_the_source_too_is_no_outlier():
    source, x = SOURCE.copy(), LATER.copy()
    source[:20] += 25
    x[:100] += 25
    assert np.array_equal(cut(x, source), x)


def test_sparse_features_are_clipped_as_dense_ones_are():
    source, x = (np.hstack([part, np.eye(2000, 40, dtype=np.float32)]) for part in (SOURCE, LATER))
    x[0, 0] = x[5, 10] = 50
    result = cut(sparse.csr_array(x), sparse.csr_array(source))
    assert np.array_equal(result.toarray(), cut(x, source))
    assert result[0, 0] < 5 and result[5, 10] == 50  # a count has no bulk to judge it by


def test_repair_wins_back_what_outliers_cost(bundle):
    graph = steady()
    outliers = 60 * (np.random.default_rng(0).random(graph.x.shape) < 0.02)
    faulty = replace(graph, x=np.float32(graph.x + outliers))
    (sound, _), (harmed, repaired) = (corrected_hits(bundle, one) for one in (graph, faulty))
    assert harmed + 0.1 < sound < repaired + 0.04
