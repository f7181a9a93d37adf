"""The figures that an operator acts on, in the caller's own process."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import regraft
from regraft.api.model import Model
from regraft.errors import InvalidInputError
from regraft.models.devices import CPU
from regraft.tasks.metrics import score
from tests.fraud import day, fraud_bundle
from tests.support import drifted, steady


@pytest.fixture
def fraud():
    return Model(fraud_bundle(), CPU)


@pytest.fixture
def model(bundle):
    return Model(bundle, CPU)


def noisy(seed):
    """A third of the labels follow nothing, which nothing but labels can show."""
    graph, rng = steady(seed), np.random.default_rng(seed)
    return replace(graph, y=np.where(rng.random(900) < 0.35, rng.integers(3, size=900), graph.y))


def covered(found, graph):
    return np.mean([label in members for label, members in zip(graph.y, found.sets, strict=True)])


def test_the_models_own_metric_is_estimated_with_precision_and_recall(fraud):
    graph = day()
    shift, found = fraud.shift(graph), fraud.predict(graph)
    truths = {
        "estimated_score": score("average_precision", np.log(found.probabilities), graph.y),
        "estimated_precision": graph.y[found.labels == 1].mean(),
        "estimated_recall": found.labels[graph.y == 1].mean(),
    }
    assert shift.estimated_score.metric == "average_precision"
    for field, truth in truths.items():
        estimate = getattr(shift, field)
        assert estimate.low < truth < estimate.high < estimate.low + 0.4


@pytest.mark.parametrize("offset", [0, 0.5])
def test_a_rare_class_gets_its_share_of_the_probability(fraud, offset):
    fraud.adapt(day(1, offset), class_mix="source")
    graph = day(2, offset)
    served, calibrated = (fraud.predict(graph, calibrated=asked) for asked in (False, True))
    assert calibrated.probabilities[:, 1].mean() == pytest.approx(graph.y.mean(), rel=0.25)
    assert served.probabilities[:, 1].mean() > 1.25 * graph.y.mean()
    np.testing.assert_array_equal(served.labels, calibrated.labels)


def test_labels_correct_the_estimate_the_probabilities_and_the_sets(model):
    later = noisy(9)
    truth, blind = (
        (model.predict(later).labels == later.y).mean(),
        model.predict(later, coverage=0.9),
    )
    assert model.shift(later).estimated_score.low > truth and covered(blind, later) < 0.8
    assert "too few late labels" in blind.warnings[0]
    for seed in range(3):
        model.adapt(graph := noisy(seed), method="none")
        model.add_labels(graph.y[:120], ids=range(120))
    estimate, found = (
        model.shift(later).estimated_score,
        model.predict(later, calibrated=True, coverage=0.9),
    )
    assert estimate.low < truth < estimate.high and not found.warnings
    assert found.probabilities.max(axis=1).mean() == pytest.approx(truth, abs=0.05)
    assert covered(found, later) == pytest.approx(0.9, abs=0.04)
    assert model.calibration().calibrated.error < model.calibration().served.error


def test_with_no_shift_sets_cover_before_any_label_and_none_is_empty(model):
    loose, strict = (model.predict(steady(), coverage=asked) for asked in (0.5, 0.998))
    assert set(map(len, loose.sets)) == {1}
    assert covered(strict, steady()) > max(covered(loose, steady()), 0.99)


def test_a_saved_model_calibrates_by_the_labels_that_it_learnt_from(model, tmp_path):
    model.adapt(graph := noisy(0))
    model.add_labels(graph.y)
    model.rerun()
    model.save(tmp_path / "m.regraft")
    found = regraft.load(tmp_path / "m.regraft", device="cpu").predict(noisy(1), coverage=0.9)
    assert covered(found, noisy(1)) > 0.85 and not found.warnings


def test_a_flagged_share_outlasts_an_update_and_a_threshold_is_told_to_move(fraud):
    other = Model(fraud_bundle(), CPU)
    fraud.decision, other.decision = {"flag_share": 0.05}, {"threshold": 0.3}
    kept, moved = (one.adapt(day(1, 0.5), class_mix="source", gate="off") for one in (fraud, other))
    assert kept.decision == "adapted" and moved.flagged.before > 2 * moved.flagged.after
    assert (kept.flagged.before, kept.flagged.after) == pytest.approx((0.05, 0.05), abs=1e-3)
    found = other.predict(day(1, 0.5))
    np.testing.assert_array_equal(found.labels, found.probabilities[:, 1] > 0.3)
    assert found.labels.mean() == moved.flagged.after
    small = [fraud.predict(day(seed, 0.5, nodes=100)).labels.mean() for seed in range(20)]
    assert np.mean(small) == pytest.approx(0.05, abs=0.015) and np.ptp(small) > 0.03


@pytest.mark.parametrize("precision", [0.5, 0.8])
def test_a_precision_is_held(fraud, precision):
    fraud.decision, graph = {"precision": precision}, day(nodes=12_000)
    assert graph.y[fraud.predict(graph).labels == 1].mean() == pytest.approx(precision, abs=0.1)


def test_requested_labels_settle_what_the_gate_could_not(model):
    graph = drifted(nodes=120)
    refused = model.adapt(graph)
    assert refused.decision == "kept" and "requested labels and a rerun" in refused.reason
    ids = model.request_labels(70)
    receipt = model.add_labels(graph.y[ids], ids=ids, sampling="requested")
    truth = (model.predict(graph).labels == graph.y).mean()
    assert receipt.estimated_score.low < truth < receipt.estimated_score.high
    [served] = [c for c in model.rerun().candidates if c.served and c.measured_gain]
    assert served.estimated_least_gain < 0 < served.measured_gain


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: m.predict(steady(), coverage=90), "coverage"),
        (lambda m: m.predict(steady(), coverage=float("nan")), "coverage"),
        (lambda m: setattr(m, "decision", {"threshold": 0.3}), "two classes, and this one has 3"),
        (lambda m: m.request_labels(0), "count"),
        (lambda m: m.request_labels(51), "more than the 50"),
        (lambda m: m.add_labels([0], ids=[7], sampling="requested"), "node 7 was never requested"),
    ],
)
def test_bad_input_is_refused(model, call, cause):
    model.adapt(steady(nodes=50), method="none")
    with pytest.raises(InvalidInputError, match=cause):
        call(model)
    assert model.decision is None and len(model.request_labels(50)) == 50


def test_a_sample_of_a_healthy_graph_is_no_shift(model):
    rng, graph = np.random.default_rng(0), steady()
    samples = [graph.subgraph(np.sort(rng.permutation(900)[:n])) for n in (30, 100, 400) * 25]
    reports = list(map(model.shift, samples))
    assert sum(report.shifted for report in reports) <= 2
    assert any("as any sample" in warning for warning in reports[0].warnings)


def test_other_units_and_new_categories_are_a_shift_and_are_named():
    def table(seed, amount=1.0, channels=("web", "shop")):
        graph, rng = steady(seed), np.random.default_rng(seed)
        nodes = pd.DataFrame(graph.x[:, :6]).add_prefix("x").assign(id=range(900), label=graph.y)
        nodes = nodes.assign(
            amount=amount * rng.lognormal(size=900), channel=rng.choice(channels, 900)
        )
        return nodes, pd.DataFrame(graph.edge_index.T, columns=["source", "target"])

    model = regraft.fit(table(0), device="cpu")
    assert not model.shift(table(1)).shifted
    changes = {"amount": {"amount": 100}, "channel": {"channels": ("web", "shop") * 12 + ("app",)}}
    for column, change in changes.items():
        report = model.shift(table(1, **change))
        assert report.shifted and report.kinds["features"] >= 0.25
        assert report.kind_evidence.moved_features[0].name == column


@pytest.mark.parametrize(
    "graph", [steady(), drifted(), steady(edge_odds=0.1, nodes=100), steady(nodes=20)]
)
def test_shifted_says_whether_a_kind_is_flagged(model, graph):
    report = model.shift(graph)
    assert report.shifted == (max(report.kinds.values()) >= 0.25)


def test_labels_of_one_class_say_nothing_of_a_ranking(fraud):
    usual = fraud.shift(day()).estimated_score
    fraud.adapt(quiet := day(1, nodes=500, class_shares=(1, 0)), method="none")
    fraud.add_labels(quiet.y)
    assert fraud.shift(day()).estimated_score == usual


def test_selected_labels_that_would_spoil_a_random_sample_are_warned_of(fraud):
    fraud.adapt(graph := day(), method="none")
    assert not fraud.add_labels(graph.y[:2000], ids=range(2000)).warnings
    flagged = np.flatnonzero(fraud.predict(graph).labels)
    [warning] = fraud.add_labels(graph.y[flagged], ids=flagged, sampling="selected").warnings
    assert warning.startswith(f"{(flagged < 2000).sum()} labels that were evidence")


def test_equal_scores_at_the_top_are_flagged_together(fraud):
    fraud.decision, graph = {"flag_share": 0.01}, day(nodes=2000).without_edges()
    x = graph.x.copy()
    x[:30] = x[fraud.predict(graph).probabilities[:, 1].argmax()]
    assert fraud.predict(replace(graph, x=x)).labels[:30].all()
