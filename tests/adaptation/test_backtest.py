from dataclasses import replace

import numpy as np
import pytest

from regraft.adaptation.backtest import backtest, replay, revealed_labels
from regraft.adaptation.state import Sample
from regraft.graphs.graph import NO_LABEL
from regraft.models.devices import CPU
from regraft.schemas import Settings
from tests.support import drifted, predicted, redefined, steady

AUTO = Settings()
GRAPHS = [redefined(seed) for seed in range(3)]
SHARE = 0.3


def replayed(bundle, graphs, delay=0):
    revealed = revealed_labels(graphs, SHARE, AUTO.seed)
    return list(replay(bundle.source, bundle.version, graphs, AUTO, revealed, delay, CPU))


def scores_of(bundle, graphs, settings=AUTO, **revealing):
    domains = [("period", graph) for graph in graphs]
    return backtest(
        bundle.source, bundle.version, domains, [settings], "accuracy", CPU, **revealing
    )


def right(log_p, graph, among=slice(None)):
    return pytest.approx((log_p.argmax(axis=1) == graph.y)[among].mean())


@pytest.fixture(scope="module")
def periods(bundle):
    return replayed(bundle, GRAPHS[:2])


def test_labels_are_revealed_at_random_whatever_they_are():
    graph = steady(nodes=4000)
    graph.y[:100] = NO_LABEL
    few, again = revealed_labels([graph, graph], 0.1, seed=0)
    [other], [more] = revealed_labels([graph], 0.1, seed=1), revealed_labels([graph], 0.5, seed=0)
    drawn = few != NO_LABEL
    assert drawn.mean() == pytest.approx(0.1, abs=0.02) and not drawn[:100].any()
    assert (few == graph.y)[drawn].all() and (more == few)[drawn].all()
    assert (few != again).any() and (few != other).any()
    assert (revealed_labels([graph], 0, seed=0)[0] == NO_LABEL).all()
    assert (revealed_labels([graph], 1, seed=0)[0] == graph.y).all()


def test_a_periods_labels_change_neither_its_next_nor_its_own_answers(bundle, periods):
    first, second = GRAPHS[:2]
    scrambled = replace(second, y=np.random.default_rng(0).permutation(second.y))
    ours, theirs = periods[1], replayed(bundle, [first, scrambled])[1]
    np.testing.assert_array_equal(ours.outcome.log_p_before, theirs.outcome.log_p_before)
    np.testing.assert_array_equal(ours.outcome.log_p_after, theirs.outcome.log_p_after)
    later = [predicted(bundle.source, period.version, GRAPHS[2]) for period in (ours, theirs)]
    assert not np.allclose(*later, atol=0.01)


def test_the_labels_that_score_the_source_teach_nothing(bundle):
    graph = bundle.source.sample.graph
    other = Sample(replace(graph, y=np.where(graph.val_mask, 0, graph.y)))
    answers = []
    for source in (bundle.source, replace(bundle.source, sample=other)):
        # With the gate off, they cannot reach the version through a verdict either.
        [period] = replay(
            source, bundle.version, GRAPHS[:1], Settings(gate="off"), [GRAPHS[0].y], 0, CPU
        )
        answers.append(predicted(source, period.version, GRAPHS[1]))
    np.testing.assert_array_equal(*answers)


def test_next_and_own_use_every_label_and_the_end_only_hidden_ones(bundle, periods):
    result = scores_of(bundle, GRAPHS[:2], labels=SHARE)
    source, first, second = result.domains
    assert (source.next, source.own, source.adapted) == (None, None, source.frozen)
    assert first.next == first.frozen and second.next > second.frozen + 0.15
    assert second.next == right(periods[1].outcome.log_p_before, GRAPHS[1])
    assert second.own == second.adapted == right(periods[1].outcome.log_p_after, GRAPHS[1])
    for key in ("frozen", "next", "own"):
        assert getattr(result, key) == pytest.approx(
            (getattr(first, key) + getattr(second, key)) / 2
        )
    assert (result.worst_period.gain, result.labels, result.delay) == (0, SHARE, 0)

    graph, hidden = GRAPHS[0], revealed_labels(GRAPHS[:1], SHARE, AUTO.seed)[0] == NO_LABEL
    assert first.final == right(predicted(bundle.source, periods[1].version, graph), graph, hidden)
    assert first.final - first.forgetting == right(periods[0].outcome.log_p_after, graph, hidden)
    assert result.average_forgetting == pytest.approx((source.forgetting + first.forgetting) / 2)


def test_late_labels_teach_only_after_their_delay(bundle):
    result = scores_of(bundle, GRAPHS, labels=1, delay=2)
    _, first, second, last = result.domains
    assert abs(result.own - result.frozen) < 0.1 and first.final is first.forgetting is None
    assert min(second.forgetting, last.forgetting) > 0.15


def test_with_every_label_revealed_nothing_scores_the_final_model(bundle):
    result = scores_of(bundle, GRAPHS[:2], Settings(method="none"), labels=1)
    assert [domain.final is None for domain in result.domains] == [False, True, True]
    assert result.average_performance is result.frozen_average_performance is None
    assert result.average_forgetting is None and result.next == result.frozen


def test_without_labels_a_correction_helps_the_next_period(bundle):
    _, first, second = scores_of(bundle, [drifted(0), drifted(1)]).domains
    assert first.next == first.frozen < first.own - 0.05
    assert second.next > second.frozen + 0.05
