from dataclasses import replace

import numpy as np
import pytest
import torch

from regraft.adaptation.backtest import backtest
from regraft.adaptation.methods.base import LabelledSource
from regraft.adaptation.step import step
from regraft.adaptation.stream import Stream
from regraft.errors import InvalidInputError
from regraft.graphs.csbm import BlockModel
from regraft.memory.replay import Replay
from regraft.memory.snapshot import Snapshot
from regraft.models.backbones import BACKBONES
from regraft.models.devices import CPU
from regraft.schemas import Settings
from regraft.training.fit import FitSettings, fit
from tests.support import (
    FEATURES,
    HALF_THE_WORDS,
    WORLD,
    adapt,
    drifted,
    gain,
    papers,
    same_weights,
    score,
    skewed,
    steady,
)


def test_auto_gains_on_drifted_features(bundle):
    outcome = adapt(bundle, drifted())
    assert gain(bundle, outcome, drifted()) > 0.05
    [served] = [candidate for candidate in outcome.report.candidates if candidate.served]
    assert served.passed and served.estimated_least_gain > 0


@pytest.mark.parametrize("method", ["gcal", "gconda", "gconda++"])
def test_the_published_methods_gain_where_their_assumptions_hold(bundle, method):
    assert gain(bundle, adapt(bundle, drifted(), method=method, gate="off"), drifted()) > 0.01


def test_tent_lowers_entropy_and_moves_only_the_first_layer(bundle):
    outcome = adapt(bundle, drifted(), method="tent", gate="off")
    before, after = (-(np.exp(p) * p).sum() for p in (outcome.log_p_before, outcome.log_p_after))
    assert after < before
    assert torch.equal(
        outcome.version.weights["last.weight"], bundle.version.weights["last.weight"]
    )


def test_a_move_by_exactly_one_classes_mean_is_not_taken_for_that_class():
    world = BlockModel.random(np.random.default_rng(0), classes=5, features=32, signal=2.0)
    world = replace(world, nodes=2000, degree=20, edge_odds=4)
    fitted = fit([world.sample(np.random.default_rng(1))], FitSettings("gcn"))
    moved = world.translated(1.0).sample(np.random.default_rng(2))
    outcome = step(fitted.source, fitted.version, (), moved, Settings())
    before, after = (p.argmax(1) == moved.y for p in (outcome.log_p_before, outcome.log_p_after))
    assert before.mean() < 0.3 and after.mean() > 0.85


@pytest.mark.parametrize(
    "graph",
    [
        steady(),
        skewed(),
        steady(class_shares=(0, 1, 0), degree=3),
        steady().without_edges(),
        steady(edge_odds=1),
        steady(edge_odds=0.2, degree=30),
        steady(nodes=12),
    ],
    ids=["steady", "skewed", "one class", "no edges", "rewired", "heterophilous", "tiny"],
)
def test_auto_does_no_harm(bundle, graph):
    outcome = adapt(bundle, graph)
    assert outcome.version is None or gain(bundle, outcome, graph) > -0.01


def test_moved_features_are_put_right_where_edges_say_nothing():
    plain = {"edge_odds": 1, "means": 1.5 * WORLD.means}
    fitted = fit([steady(**plain)], FitSettings())
    graph = steady(
        1, **plain | {"means": plain["means"] + np.linspace(-2, 2, FEATURES), "nodes": 2000}
    )
    outcome = adapt(fitted, graph)
    assert gain(fitted, outcome, graph) > 0.05
    assert all(candidate.kappa_gain is None for candidate in outcome.report.candidates)


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_does_not_take_over_when_columns_change_their_units(seed):
    rng = np.random.default_rng(seed)
    fraud = replace(BlockModel.random(rng, 2, 16, 1.5), nodes=3000, class_shares=(0.98, 0.02))
    fitted, graph = fit([fraud.sample(rng)], FitSettings()), fraud.sample(rng)
    graph = replace(graph, x=np.where(np.arange(16) < 5, 1.8 * graph.x + 2, graph.x))
    outcome = adapt(fitted, graph)
    assert (outcome.log_p_after.argmax(axis=1) == graph.y).mean() > 0.95


def test_a_given_class_mix_is_acted_on(bundle):
    graph = steady(class_shares=(0.9, 0.05, 0.05), degree=0, nodes=2000)
    outcome = adapt(bundle, graph, class_mix="0.9,0.05,0.05")
    assert gain(bundle, outcome, graph) > 0.03


def test_a_small_domain_leaves_the_shared_weights_alone(bundle):
    outcome = adapt(bundle, steady(nodes=600, means=WORLD.translated(1.2).means))
    assert list(outcome.candidates) == ["corrected", "halfway"]
    assert same_weights(outcome.version.weights, bundle.version.weights)


def test_retraining_holds_on_to_the_source(monkeypatch):
    bundle = fit([papers()], FitSettings())

    def source_change():
        return gain(bundle, adapt(bundle, papers(1, HALF_THE_WORDS), gate="off"), papers(2))

    assert source_change() > -0.01
    monkeypatch.setattr(Replay, "answer_loss", lambda *_: 0)
    monkeypatch.setattr(LabelledSource, "run", lambda *_: [0])
    assert source_change() < -0.05


def test_none_only_measures(bundle):
    outcome = adapt(bundle, drifted(), method="none", gate="off")
    assert outcome.version is None and outcome.report.shift.shifted


def test_another_seed_gives_other_weights(bundle):
    one, other = (adapt(bundle, drifted(), method="gcal", gate="off", seed=s) for s in (0, 1))
    assert not same_weights(one.version.weights, other.version.weights)


def test_only_the_joint_cost_needs_the_source_sample(private_bundle):
    with pytest.raises(InvalidInputError, match="--no-source-sample"):
        adapt(private_bundle, drifted(), method="gconda++")
    outcome = adapt(private_bundle, drifted(), method="gconda", gate="off")
    assert gain(private_bundle, outcome, drifted()) > 0


@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.parametrize("directed", [False, True])
def test_every_backbone_fits_and_adapts(backbone, directed):
    fitted = fit([steady(nodes=400)], FitSettings(backbone, directed=directed))
    assert score(fitted.source, fitted.version, steady(1)) > 0.6
    assert gain(fitted, adapt(fitted, drifted(), gate="off"), drifted()) > 0


def test_a_backtest_scores_what_the_stream_would_have_served(bundle):
    domains, settings = [("a", drifted()), ("b", steady())], Settings(method="gcal", gate="off")
    result = backtest(bundle.source, bundle.version, domains, [settings], "accuracy", CPU)
    stream, then = Stream(bundle.source, bundle.version, CPU), []
    for _, graph in domains:
        stream.advance(graph, settings)
        then.append(score(bundle.source, stream.version, graph))
    source, a, b = result.domains
    assert [a.adapted, b.adapted] == then
    assert a.final == score(bundle.source, stream.version, drifted())
    assert result.average_performance == pytest.approx((source.final + a.final + b.final) / 3)
    losses = source.final - source.frozen, a.final - a.adapted
    assert result.average_forgetting == pytest.approx(np.mean(losses))


def test_a_probe_gets_the_correction_of_its_whole_graph_and_keeps_that_when_stored(bundle):
    outcome = step(bundle.source, bundle.version, (), drifted(), Settings(gate="off"))
    serving = bundle.source.classifier(outcome.version, CPU)
    probe = Snapshot.from_bytes(outcome.probe.to_bytes())
    np.testing.assert_array_equal(serving.answer(probe.graph, probe.whole), probe.log_p)
    one_class = probe.graph.subgraph(np.flatnonzero(probe.log_p.argmax(axis=1) == 1))
    assert serving.profile_for(one_class, probe.whole) is outcome.version.profiles[-1]
    like_source = serving.whole(serving.scale(steady()))
    np.testing.assert_array_equal(
        serving.answer(one_class, like_source), serving.uncorrected(one_class)
    )
