from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from regraft.diagnostics.class_mix import clusters, feature_means, witnesses
from regraft.diagnostics.class_mix.clusters import Clusters
from regraft.diagnostics.class_mix.feature_means import FeatureMeans, MeansEstimate
from regraft.diagnostics.class_mix.guesses import (
    Witness,
    distance,
    floored,
    plausible_mixes,
    reweighted,
    shrunk,
)
from tests.support import FEATURES, WORLD, reading, steady

EVEN, SKEWED = np.full(3, 1 / 3), np.array([0.7, 0.2, 0.1])


def draw(shares, seed, nodes=3000):
    rng = np.random.default_rng(seed)
    return rng.choice(3, nodes, p=shares), rng


def expected_error(beliefs, truth):
    return beliefs.chances @ [distance(mix, truth) for mix in beliefs.mixes]


def test_reweighting_by_hand():
    # Answers are right with chance 0.8, so 68% of class 0 answers mean 0.2 + 0.6 π = 0.68.
    log_p = np.log([[0.8, 0.2]] * 68 + [[0.2, 0.8]] * 32)
    assert reweighted(log_p, np.array([0.5, 0.5])) == pytest.approx([0.8, 0.2], abs=1e-4)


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
    found = feature_means.estimate(known, EVEN, words(SKEWED, 2, 0.6)[0])
    assert found.shares == pytest.approx(SKEWED, abs=0.04)
    assert found.doubt < 0.05 and known.mostly_counts


def test_too_few_columns_give_no_estimate():
    y, rng = draw(EVEN, 0)
    x = rng.normal(size=(len(y), 2))
    assert feature_means.estimate(FeatureMeans.learn(x, y, 3, rng), EVEN, x).doubt == np.inf


def test_a_real_change_of_mix_rules_the_sources_out(bundle):
    beliefs = reading(bundle, steady(class_shares=tuple(SKEWED))).beliefs
    assert expected_error(beliefs, SKEWED) < 0.15 and beliefs.chances[0] < 0.05


def test_moved_features_are_not_taken_for_a_change_of_mix(bundle):
    moved = replace(WORLD, means=WORLD.translated(0.4).means + np.linspace(-0.6, 0.6, FEATURES))
    read = reading(bundle, moved.sample(np.random.default_rng(0)))
    predicted = np.exp(read.fitted_log_p).mean(axis=0)
    assert expected_error(read.beliefs, EVEN) < 0.1 < distance(predicted, EVEN)


def test_a_witnesss_likelihood_by_hand():
    # The mixes are 0.2 apart, which is two errors.
    witness = Witness(np.array([0.5, 0.5]), error=0.1, weight=3)
    assert witness.log_likelihood(np.array([0.7, 0.3])) == pytest.approx(-3 * np.log(5))


def test_the_surer_witness_is_believed():
    def believed(source_error, other_error):
        mixes, chances = plausible_mixes(
            Witness(EVEN, source_error), [Witness(SKEWED, other_error)]
        )
        assert mixes[0] == pytest.approx(EVEN) and chances.sum() == pytest.approx(1)
        return chances @ mixes

    assert believed(0.01, 1) == pytest.approx(EVEN, abs=0.01)
    assert believed(1, 0.01) == pytest.approx(SKEWED, abs=0.01)


def test_two_witnesses_that_agree_outweigh_a_third():
    heard = [Witness(mix, 0.1) for mix in (SKEWED, SKEWED, SKEWED[::-1])]
    mixes, chances = plausible_mixes(Witness(EVEN, 1), heard)
    assert chances @ mixes == pytest.approx(SKEWED, abs=0.08)


def test_witnesses_are_doubted_more_where_their_assumptions_fail(bundle):
    summary = bundle.source.calibration.summary
    weak = summary.model_copy(update={"skill": 0.2})
    sure = MeansEstimate(SKEWED, alive=1, doubt=0.01)
    drifting, useless = replace(sure, misfit=1), replace(sure, doubt=np.inf)
    pairs = [
        [witnesses.source_mix(summary, nodes) for nodes in (10_000, 50)],
        [witnesses.by_features(summary, means) for means in (sure, useless)],
        [witnesses.by_features(weak, means) for means in (sure, drifting)],
        [witnesses.by_scores(summary, SKEWED, sure, spread, False) for spread in (1, 0.2)],
        [witnesses.by_scores(summary, SKEWED, useless, 1, moved) for moved in (False, True)],
        [witnesses.by_clusters(model, SKEWED, sure, 1000) for model in (summary, weak)],
        [witnesses.by_clusters(summary, SKEWED, sure, nodes) for nodes in (10_000, 50)],
        [witnesses.by_clusters(summary, SKEWED, means, 1000) for means in (sure, drifting)],
        [witnesses.by_clusters(summary, mix, sure, 1000) for mix in (SKEWED, np.eye(3)[0])],
    ]
    assert [0 < usual.error < doubted.error < np.inf for usual, doubted in pairs] == [True] * 9


def test_no_class_of_the_source_is_ruled_out_and_no_other_is_expected():
    mix = floored(np.array([0.8, -0.1, 0.3]), source=np.array([0.5, 0.5, 0]))
    assert 0 < mix[1] < 0.01 and mix[2] == 0 and mix.sum() == pytest.approx(1)


def test_a_departure_is_shrunk_by_its_doubt():
    source, mix = np.array([0.5, 0.5]), np.array([0.9, 0.1])
    assert shrunk(mix, source, doubt=0.2) == pytest.approx([0.8, 0.2])  # 0.4 (1 - (0.2 / 0.4)²)
    assert shrunk(mix, source, doubt=0.5) == pytest.approx(source)
