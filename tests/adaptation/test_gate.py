from dataclasses import replace

import numpy as np
import pytest
import torch

from regraft.adaptation.gate import estimate_gain
from regraft.adaptation.methods import METHODS
from regraft.adaptation.methods.base import Method
from regraft.adaptation.step import step
from regraft.estimation.label_shift import Mixes
from regraft.estimation.posterior import Posterior
from regraft.graphs.csbm import BlockModel
from regraft.models.devices import CPU
from regraft.schemas import Settings
from regraft.training.fit import FitSettings, fit
from tests.support import adapt, assessed, drifted, gain, predicted, skewed, steady

EVEN, GROWN = np.full(3, 1 / 3), np.array([0.8, 0.1, 0.1])


def always(weights):
    return Method(lambda problem: {"given": problem.version_with(weights)})


def of_correcting(bundle, graph):
    """The estimated gain of the assessed correction, and the true one."""
    found = assessed(bundle, graph)
    new = found.correction.scores(bundle.source.fitted(CPU), found.graph)
    before, after = ((s.argmax(axis=1) == graph.y).mean() for s in (found.fitted_log_p, new))
    return estimate_gain(found, found.fitted_log_p, new), after - before


@pytest.mark.parametrize("nodes", [60, 400, 3000])
def test_the_lower_bound_lies_under_the_true_gain(bundle, nodes):
    graphs = [draw(seed, nodes=nodes) for draw in (steady, drifted) for seed in range(4)]
    for estimate, truth in (of_correcting(bundle, graph) for graph in graphs):
        assert estimate.lower_bound <= min(truth, estimate.expected)


def test_the_same_drift_passes_in_a_large_graph_and_not_in_a_small_one(bundle):
    (small, _), (large, _) = (of_correcting(bundle, drifted(nodes=n)) for n in (60, 3000))
    assert small.expected > 0.01 and small.lower_bound < 0 < large.lower_bound


def test_answers_that_stay_the_same_gain_nothing_and_risk_nothing(bundle):
    found = assessed(bundle, drifted())
    estimate = estimate_gain(found, found.fitted_log_p, 3 * found.fitted_log_p)
    assert (estimate.expected, estimate.lower_bound) == (0, 0)


def test_changes_to_linked_nodes_are_less_evidence_than_as_many_apart(bundle):
    found = assessed(bundle, steady())
    old, new = found.fitted_log_p, np.roll(found.fitted_log_p, 1, axis=1)
    unlinked = replace(found, items=found.items.without_edges())
    linked, apart = (estimate_gain(one, old, new) for one in (found, unlinked))
    assert linked.expected == apart.expected and linked.margin > 1.5 * apart.margin


def test_a_gain_that_rests_on_a_disputed_class_mix_counts_less(bundle):
    found = assessed(bundle, steady(nodes=3000, degree=0))
    old = found.correction.scores(bundle.source.fitted(CPU), found.graph)
    new = old + np.log(GROWN)

    def bound(mixes, chances, is_given):
        posterior = Posterior.of(old, Mixes(np.array(mixes), np.array(chances)))
        disputed = replace(found, posterior=posterior, mix_is_given=is_given)
        return estimate_gain(disputed, old, new).lower_bound

    given, estimated = bound([GROWN], [1.0], True), bound([GROWN], [1.0], False)
    assert given > 0.05 and given > estimated + 0.05
    assert bound([GROWN, EVEN], [0.5, 0.5], False) < min(estimated, 0)


def test_the_gate_turns_down_an_update_that_would_harm(bundle):
    unchecked = adapt(bundle, skewed(), method="gconda++", gate="off")
    assert gain(bundle, unchecked, skewed()) < -0.02
    outcome = adapt(bundle, skewed(), method="gconda++")
    assert outcome.version is None and outcome.report.candidates[0].passed is False
    np.testing.assert_array_equal(outcome.log_p_after, outcome.log_p_before)


def test_a_collapse_to_one_class_is_turned_down_though_its_entropy_is_nil(bundle, monkeypatch):
    collapsed = bundle.version.weights | {"last.bias": torch.tensor([200.0, 0, 0])}
    monkeypatch.setitem(METHODS, "collapse", always(collapsed))
    outcome = adapt(bundle, drifted(), method="collapse")
    assert outcome.version is None and outcome.report.candidates[0].estimated_gain < -0.2


def test_hidden_edges_are_hidden_from_training_in_both_directions(bundle, monkeypatch):
    directed = bundle.source.architecture.model_copy(update={"directed": True})
    source, graph, seen = replace(bundle.source, architecture=directed), drifted(nodes=300), set()
    graph = replace(graph, edge_index=np.hstack([graph.edge_index, graph.edge_index[::-1]]))

    def spy(problem):
        seen.update(map(tuple, problem.visible.edge_index.T.tolist()))
        return {"same": problem.version}

    monkeypatch.setitem(METHODS, "spy", Method(spy))
    step(source, bundle.version, (), graph, Settings(method="spy"))
    assert seen == {(end, start) for start, end in seen}
    assert len(seen) / graph.num_edges == pytest.approx(0.85, abs=0.04)


def test_the_candidate_that_was_checked_is_the_one_that_serves(bundle):
    outcome = adapt(bundle, drifted())
    [served] = [candidate for candidate in outcome.report.candidates if candidate.served]
    answers = predicted(bundle.source, outcome.candidates[served.name], drifted())
    np.testing.assert_array_equal(predicted(bundle.source, outcome.version, drifted()), answers)
    np.testing.assert_array_equal(outcome.log_p_after, answers)
    assert served.changed == (answers.argmax(1) != outcome.log_p_before.argmax(1)).mean()


def test_of_the_candidates_that_pass_the_surest_serves(bundle, monkeypatch):
    graph = drifted(nodes=3000)
    made = adapt(bundle, graph).candidates
    [profile] = made["corrected"].profiles
    half = replace(profile.correction.repair, centre=profile.correction.repair.centre / 2)
    corrections = {"half": replace(profile.correction, repair=half), "whole": profile.correction}

    def three(problem):
        weights = problem.version.weights
        return {
            n: problem.version_with(weights, c) for n, c in (corrections | {"none": None}).items()
        }

    monkeypatch.setitem(METHODS, "three", Method(three))
    reports = adapt(bundle, graph, method="three").report.candidates
    assert [(r.passed, r.served) for r in reports] == [(True, False), (True, True), (False, False)]


@pytest.mark.parametrize("has_past", [False, True])
def test_a_gain_here_must_outweigh_the_loss_on_earlier_domains(bundle, monkeypatch, has_past):
    all_first = bundle.version.weights | {"last.bias": torch.tensor([200.0, 0, 0])}
    monkeypatch.setitem(METHODS, "first", always(all_first))
    graph = steady(class_shares=(1, 0, 0), degree=0, nodes=2000)
    probes = (adapt(bundle, steady(), method="none").probe,) * has_past
    settings = Settings(method="first", class_mix="1,0,0")
    report = step(bundle.source, bundle.version, probes, graph, settings).report
    assert report.decision == ("kept" if has_past else "adapted")
    assert ("on earlier domains" if has_past else "with a lower bound of +") in report.reason


def test_accuracy_is_not_bought_by_giving_up_a_rare_class(monkeypatch):
    rng = np.random.default_rng(0)
    world = replace(BlockModel.random(rng, 2, 16, 0.8), nodes=3000, class_shares=(0.9, 0.1))
    world = replace(world, edge_odds=1)
    fitted = fit([world.sample(rng)], FitSettings())
    eager = fitted.version.weights | {"last.bias": torch.tensor([0.0, 2])}
    never = fitted.version.weights | {"last.bias": torch.tensor([200.0, 0])}
    monkeypatch.setitem(METHODS, "never", always(never))
    serving = replace(fitted, version=replace(fitted.version, weights=eager))
    [report] = adapt(
        serving, world.sample(rng), method="never", class_mix="source"
    ).report.candidates
    assert report.estimated_least_gain > 0.01 and not report.passed
    assert "F1 of the rare class '1'" in report.reason


@pytest.mark.parametrize(
    ("graph", "class_mix", "advice"),
    [
        (steady(nodes=3000), "source", "not enough to act on"),
        (drifted(2, nodes=200), "unknown", "cannot be told from a changed class mix"),
        (drifted(nodes=20), "source", "; about 20 requested labels"),
    ],
)
def test_a_refusal_says_what_can_be_done(bundle, graph, class_mix, advice):
    report = adapt(bundle, graph, class_mix=class_mix).report
    assert report.decision == "kept" and advice in report.reason
