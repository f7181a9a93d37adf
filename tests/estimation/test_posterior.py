import numpy as np
import pytest
from scipy.special import log_softmax

from regraft.estimation.label_shift import Mixes
from regraft.estimation.posterior import Posterior
from regraft.tasks.metrics import score
from tests.support import METRICS

MIXES = {2: [[0.5, 0.5], [0.9, 0.1]], 3: [[0.2, 0.3, 0.5], [0.7, 0.25, 0.05]]}


def posterior_of(scores, *mixes):
    return Posterior.of(scores, Mixes(np.array(mixes), np.full(len(mixes), 1 / len(mixes))))


def test_expected_scores_by_hand():
    # Class 0 has the chances 0.9, 0.6 and 0.3, and is the answer for the first two nodes.
    log_p = np.log([[0.9, 0.1], [0.6, 0.4], [0.3, 0.7]])
    posterior = posterior_of(log_p, [0.6, 0.4])
    assert posterior.expected("accuracy", log_p) == pytest.approx([(0.9 + 0.6 + 0.7) / 3], abs=1e-3)
    assert posterior.f1(log_p) == pytest.approx(
        [2 * 1.5 / (1.8 + 2), 2 * 0.7 / (1.2 + 1)], abs=1e-3
    )


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("classes", MIXES)
def test_the_expected_score_is_the_mean_over_labels_drawn_from_the_posterior(metric, classes):
    rng = np.random.default_rng(0)
    scores = 1.5 * rng.normal(size=(3000, classes))
    answers = log_softmax(scores + rng.normal(size=scores.shape) + np.arange(classes), axis=1)
    posterior = posterior_of(scores, *MIXES[classes])
    for mix, tilt, expected in zip(
        MIXES[classes], posterior.tilts, posterior.expected(metric, answers), strict=True
    ):
        noise = rng.gumbel(size=(20, *scores.shape))
        drawn = (np.log(posterior.odds * tilt) + noise).argmax(axis=2)
        assert np.bincount(drawn.ravel()) / drawn.size == pytest.approx(mix, abs=0.01)
        truth = np.mean([score(metric, answers, labels) for labels in drawn])
        assert expected == pytest.approx(truth, abs=0.015)


@pytest.mark.parametrize("metric", METRICS)
def test_answers_gain_nothing_by_being_more_confident(metric):
    scores = np.random.default_rng(0).normal(size=(200, 2))
    posterior = posterior_of(scores, *MIXES[2])
    modest, sharp = (log_softmax(factor * scores, axis=1) for factor in (1, 20))
    assert posterior.expected(metric, sharp) == pytest.approx(posterior.expected(metric, modest))


def test_a_large_graph_is_judged_on_a_sample_of_its_nodes(monkeypatch):
    scores = 2 * np.random.default_rng(0).normal(size=(5000, 3))
    whole = posterior_of(scores, *MIXES[3]).expected("macro_f1", scores)
    monkeypatch.setattr("regraft.estimation.posterior.MOST_NODES", 1000)
    sampled = posterior_of(scores, *MIXES[3])
    assert len(sampled.rows) == 1000
    assert sampled.expected("macro_f1", scores) == pytest.approx(whole, abs=0.02)
