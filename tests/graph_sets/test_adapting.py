from dataclasses import replace

import numpy as np
import pytest

import regraft
from regraft.adaptation.methods import METHODS, auto, gconda
from regraft.adaptation.step import step
from regraft.api.contract import PROMISES, Trial
from regraft.errors import InvalidGraphError
from regraft.graphs.features import compact
from regraft.graphs.motifs import motif_graphs
from regraft.graphs.sets import chosen_graphs
from regraft.memory import MEMORY_KINDS
from regraft.models.backbones import BACKBONES
from regraft.schemas import Settings
from regraft.training.bundle import Bundle
from regraft.training.fit import FitSettings, fit
from tests.graph_sets.data import DRIFTED, FEW, STREAM, fields
from tests.support import predicted, score, steady

SMALL = chosen_graphs(STREAM["source"], np.arange(100))


def adapt(bundle, graphs, **settings):
    return step(bundle.source, bundle.version, (), graphs, Settings(**settings))


def test_a_source_with_one_label_per_graph_makes_a_gin_that_learns_the_motif(bundle):
    shape = bundle.source.architecture
    assert (shape.task, shape.backbone, shape.classes[1]) == ("graphs", "gin", "house")
    assert score(bundle.source, bundle.version, STREAM["1-steady"]) > 0.7


@pytest.mark.parametrize("backbone", BACKBONES)
def test_a_graphs_answer_owes_nothing_to_its_company_or_its_order(brief, backbone):
    fitted = Bundle.from_bytes(fit([SMALL], FitSettings(backbone)).to_bytes())
    together = predicted(fitted.source, fitted.version, FEW)
    shuffled = FEW.subgraph(np.random.default_rng(0).permutation(FEW.num_nodes))
    alone = replace(chosen_graphs(FEW, np.array([5])).without_labels(), batch=None)
    np.testing.assert_allclose(
        predicted(fitted.source, fitted.version, shuffled), together, atol=1e-4
    )
    np.testing.assert_allclose(
        predicted(fitted.source, fitted.version, alone), together[[5]], atol=1e-4
    )


def test_drifted_features_are_repaired_and_the_source_keeps_its_answers(bundle):
    outcome = adapt(bundle, DRIFTED)
    before, after = (
        (p.argmax(1) == DRIFTED.y).mean() for p in (outcome.log_p_before, outcome.log_p_after)
    )
    assert outcome.report.shift.shifted and after > before + 0.2
    assert abs(outcome.report.estimated_accuracy_after.value - after) < 0.1
    steady_graphs = STREAM["1-steady"]
    np.testing.assert_array_equal(
        predicted(bundle.source, outcome.version, steady_graphs),
        predicted(bundle.source, bundle.version, steady_graphs),
    )


@pytest.mark.parametrize("method", ["auto", "gcal"])
def test_without_evidence_the_model_is_kept_and_the_reason_says_so(bundle, method):
    graphs = STREAM["1-steady"]
    skewed = chosen_graphs(graphs, np.flatnonzero(graphs.y != 0))
    assert adapt(bundle, graphs, method="none").report.shift.shifted is False
    for domain in (graphs, skewed):
        report = adapt(bundle, domain, method=method).report
        assert report.decision == "kept" and "no evidence" in report.reason


def test_a_repair_that_leaves_the_graphs_strange_is_not_trusted_nor_are_their_answers(bundle):
    mixed = replace(DRIFTED, x=compact(DRIFTED.x[:, ::-1] @ np.triu(np.ones((4, 4)))))
    outcome = adapt(bundle, mixed)
    assert "no evidence" in outcome.report.reason
    estimate, right = outcome.report.shift.estimated_accuracy, outcome.log_p_before.argmax(1)
    assert estimate.low < (right == mixed.y).mean() < estimate.high and estimate.value < 0.5


def test_codes_are_never_repaired_however_their_shares_change(brief):
    rng = np.random.default_rng(0)
    source, (other, bases, _) = (
        motif_graphs(150, 1 / 3, rng, marked=True)[0],
        motif_graphs(300, 1, rng, marked=True),
    )
    fitted, wheels = fit([source], FitSettings()), chosen_graphs(other, np.flatnonzero(bases == 2))
    assert "no evidence" in adapt(fitted, wheels).report.reason
    assert (
        "no evidence" not in adapt(fitted, replace(source, x=compact(source.x + 2.5))).report.reason
    )


@pytest.mark.parametrize("method", [name for name in METHODS if METHODS[name]])
def test_each_method_keeps_its_promises(bundle, method, monkeypatch):
    monkeypatch.setattr(gconda, "_STEPS", 2)
    monkeypatch.setattr(auto, "_STEPS", 2)
    trial = Trial(method, bundle, FEW)
    assert [promise.__name__ for promise in PROMISES if not promise(trial)] == []


def test_a_custom_method_gets_a_row_for_each_graph_and_no_edge_between_them(bundle):
    shapes = []

    def looking(task):
        shapes.extend([task.network(task.graph).shape, task.edge_index.shape])
        return task.network

    regraft.load(bundle.to_bytes(), device="cpu").adapt(fields(FEW), method=looking)
    assert shapes == [(12, 3), (2, 0)]


@pytest.mark.parametrize("kind", MEMORY_KINDS)
def test_each_kind_of_memory_is_a_bounded_set_of_graphs(brief, kind):
    fitted = fit([DRIFTED], FitSettings(memory=kind, source_sample=kind != "generated"))
    version = adapt(fitted, FEW, method="gcal", gate="off").version
    for memory in Bundle.from_bytes(Bundle(fitted.source, version).to_bytes()).version.memory:
        assert 1 < memory.graph.num_items == len(memory.log_p) and memory.graph.num_nodes <= 2048
        assert memory.graph.y is None


def test_sources_of_both_tasks_together_are_refused():
    with pytest.raises(InvalidGraphError, match="some sources label their nodes"):
        fit([SMALL, steady()], FitSettings())
