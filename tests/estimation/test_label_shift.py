from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from regraft.estimation import clusters, label_shift, moments
from regraft.estimation.clusters import Clusters
from regraft.estimation.label_shift import (
    MixEstimate,
    combine,
    floored,
    likeliest_mix,
    shrunk,
    total_variation,
)
from regraft.estimation.moments import FeatureMeans, MomentEstimate
from tests.support import FEATURES, WORLD, assessed, steady

EVEN, SKEWED = np.full(3, 1 / 3), np.array([0.7, 0.2, 0.1])


def draw(shares, seed, nodes=3000):
    rng = np.random.default_rng(seed)
    return rng.choice(3, nodes, p=shares), rng


def expected_error(mixes, truth):
    return mixes.chances @ total_variation(mixes.values, truth)


def test_the_likeliest_mix_by_hand():
    # Answers are right with chance 0.8, so 68% of class 0 answers mean 0.2 + 0.6 π = 0.68.
    log_p = np.log([[0.8, 0.2]] * 68 + [[0.2, 0.8]] * 32)
    assert likeliest_mix(log_p, np.array([0.5, 0.5])) == pytest.approx([0.8, 0.2], abs=1e-4)


def test_clusters_find_the_shares_under_a_push_and_a_stretch():
    def scores(shares, seed):
        y, rng = draw(shares, seed)
        return 3 * np.eye(3)[y] + rng.normal(size=(len(y), 3)), y

    known = Clusters.learn(*scores(EVEN, 0))
    pushed = 0.7 * scores(SKEWED, 1)[0] + np.array([0, 0, 0.8])
    found = clusters.estimate(known, pushed, EVEN, hint=EVEN, signal=0.7)
    assert found == pytest.approx(SKEWED, abs=0.04)


def test_word_counts_give_the_shares_though_documents_grow_shorter():
    rates = np.random.default_rng(0).gamma(1, 0.05, size=(3, 300))

    def words(shares, seed, length):
        y, rng = draw(shares, seed)
        everywhere = rng.normal(size=(len(y), 1))  # a word so common that scaling centred it
        return sparse.csr_array(np.hstack([rng.poisson(length * rates[y]), everywhere])), y

    known = FeatureMeans.learn(*words(EVEN, 1, 1), 3, np.random.default_rng(0))
    found = moments.estimate(known, EVEN, words(SKEWED, 2, 0.6)[0])
    assert found.shares == pytest.approx(SKEWED, abs=0.04)
    assert found.error < 0.05 and known.mostly_counts


def test_too_few_columns_give_no_estimate():
    y, rng = draw(EVEN, 0)
    x = rng.normal(size=(len(y), 2))
    assert moments.estimate(FeatureMeans.learn(x, y, 3, rng), EVEN, x).error == np.inf


def test_a_real_change_of_mix_rules_the_sources_out(bundle):
    mixes = assessed(bundle, steady(class_shares=tuple(SKEWED))).posterior.mixes
    assert expected_error(mixes, SKEWED) < 0.15 and mixes.chances[0] < 0.05


def test_moved_features_are_not_taken_for_a_change_of_mix(bundle):
    moved = replace(WORLD, means=WORLD.translated(0.4).means + np.linspace(-0.6, 0.6, FEATURES))
    found = assessed(bundle, moved.sample(np.random.default_rng(0)))
    predicted = np.exp(found.fitted_log_p).mean(axis=0)
    assert expected_error(found.posterior.mixes, EVEN) < 0.1 < total_variation(predicted, EVEN)


def test_the_surer_estimate_counts_more():
    estimates = [
        [MixEstimate(SKEWED, a), MixEstimate(SKEWED[::-1], b)] for a, b in [(0.01, 1), (1, 0.01)]
    ]
    first, second = (combine(EVEN, pair) for pair in estimates)
    assert first.mean == pytest.approx(SKEWED, abs=0.02) and first.chances.sum() == pytest.approx(1)
    assert second.mean == pytest.approx(SKEWED[::-1], abs=0.02)


def test_a_vague_estimate_leaves_the_sources_shares():
    mixes = combine(EVEN, [MixEstimate(SKEWED, 1)])
    assert mixes.chances.argmax() == 0 and mixes.mean == pytest.approx(EVEN, abs=0.05)


def test_two_estimates_that_agree_outweigh_a_third():
    estimates = [MixEstimate(mix, 0.1) for mix in (SKEWED, SKEWED, SKEWED[::-1])]
    assert combine(EVEN, estimates).mean == pytest.approx(SKEWED, abs=0.12)


def test_an_estimators_error_grows_where_its_assumptions_fail(bundle):
    summary = bundle.source.calibration.summary
    weak = summary.model_copy(update={"skill": 0.2})
    sure = MomentEstimate(SKEWED, alive=1, error=0.01)
    drifting, useless = replace(sure, misfit=1), replace(sure, error=np.inf)
    pairs = [
        [label_shift.by_moments(summary, found) for found in (sure, useless)],
        [label_shift.by_moments(weak, found) for found in (sure, drifting)],
        [label_shift.by_likelihood(weak, found, np.eye(3), False) for found in (sure, drifting)],
        [label_shift.by_likelihood(summary, useless, np.eye(3), echo) for echo in (False, True)],
        [label_shift.by_clusters(summary, mix) for mix in (SKEWED, np.eye(3)[0])],
    ]
    assert [0 < usual.error < larger.error < np.inf for usual, larger in pairs] == [True] * 5


def test_no_class_of_the_source_is_ruled_out_and_no_other_is_expected():
    mix = floored(np.array([0.8, -0.1, 0.3]), source=np.array([0.5, 0.5, 0]))
    assert 0 < mix[1] < 0.01 and mix[2] == 0 and mix.sum() == pytest.approx(1)


def test_a_change_is_shrunk_by_its_error():
    source, mix = np.array([0.5, 0.5]), np.array([0.9, 0.1])
    assert shrunk(mix, source, error=0.2) == pytest.approx([0.8, 0.2])  # 0.4 (1 - (0.2 / 0.4)²)
    assert shrunk(mix, source, error=0.5) == pytest.approx(source)
