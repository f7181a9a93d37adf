from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from regraft.diagnostics.class_mix import clusters, feature_means
from regraft.diagnostics.class_mix.clusters import Clusters
from regraft.diagnostics.class_mix.feature_means import FeatureMeans
from regraft.diagnostics.class_mix.guesses import distance, reweighted
from tests.support import FEATURES, WORLD, reading, steady

EVEN, SKEWED = np.full(3, 1 / 3), np.array([0.7, 0.2, 0.1])


def draw(shares, seed, nodes=3000):
    rng = np.random.default_rng(seed)
    return rng.choice(3, nodes, p=shares), rng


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
    assert clusters.estimate(known, EVEN, pushed)[0] == pytest.approx(SKEWED, abs=0.04)


def test_word_counts_give_the_shares_though_documents_grow_shorter():
    rates = np.random.default_rng(0).gamma(1, 0.05, size=(3, 300))

    def words(shares, seed, length):
        y, rng = draw(shares, seed)
        everywhere = rng.normal(size=(len(y), 1))  # a word so common that scaling centred it
        return sparse.csr_array(np.hstack([rng.poisson(length * rates[y]), everywhere])), y

    known = FeatureMeans.learn(*words(EVEN, 1, 1), 3, np.random.default_rng(0))
    found = feature_means.estimate(known, EVEN, words(SKEWED, 2, 0.6)[0])
    assert found.shares == pytest.approx(SKEWED, abs=0.04)
    assert found.doubt < 0.05 and found.counts


def test_too_few_columns_give_no_estimate():
    y, rng = draw(EVEN, 0)
    x = rng.normal(size=(len(y), 2))
    assert feature_means.estimate(FeatureMeans.learn(x, y, 3, rng), EVEN, x).doubt == np.inf


def test_a_real_change_of_mix_rules_the_sources_out(bundle):
    mixes = reading(bundle, steady(class_shares=tuple(SKEWED))).mixes
    assert max(distance(mix, SKEWED) for mix in mixes) < 0.15


def test_moved_features_are_not_taken_for_a_change_of_mix(bundle):
    moved = replace(WORLD, means=WORLD.translated(0.4).means + np.linspace(-0.6, 0.6, FEATURES))
    read = reading(bundle, moved.sample(np.random.default_rng(0)))
    predicted = np.exp(read.fitted_log_p).mean(axis=0)
    assert max(distance(mix, EVEN) for mix in read.mixes) < 0.1 < distance(predicted, EVEN)
