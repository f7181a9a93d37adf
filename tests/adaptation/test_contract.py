"""What every method promises. A new one is tested by being registered."""

import functools
from dataclasses import replace

import numpy as np
import pytest
import torch

from regraft.adaptation.methods import METHODS, gconda
from regraft.adaptation.step import step
from regraft.graphs.formats import to_npz
from regraft.schemas import Settings
from regraft.training.bundle import Bundle
from regraft.training.encoding import encode_version
from tests.support import drifted, predicted

GRAPH = drifted(nodes=300)

pytestmark = pytest.mark.parametrize("method", [name for name in METHODS if METHODS[name]])


@pytest.fixture(autouse=True)
def short_schedule(monkeypatch):
    """These promises hold after any number of steps, and Gconda's published number is slow."""
    monkeypatch.setattr(gconda, "_STEPS", 20)


def adapt(bundle, method, graph=GRAPH, gate="off"):
    return step(bundle.source, bundle.version, (), graph, Settings(method=method, gate=gate))


reference = functools.cache(adapt)


def test_with_the_gate_off_a_finite_new_version_is_made(bundle, method):
    outcome = reference(bundle, method)
    assert outcome.report.decision == "adapted"
    assert [candidate.served for candidate in outcome.report.candidates].count(True) == 1
    assert not np.allclose(outcome.log_p_after, outcome.log_p_before, atol=1e-3)
    assert len(outcome.version.memory) == 2
    np.testing.assert_array_equal(
        predicted(bundle.source, outcome.version, GRAPH), outcome.log_p_after
    )


def test_inputs_and_the_callers_random_state_stay_untouched(bundle, method):
    before = bundle.to_bytes(), to_npz(GRAPH), torch.get_rng_state().tolist()
    adapt(bundle, method)
    assert (bundle.to_bytes(), to_npz(GRAPH), torch.get_rng_state().tolist()) == before


@pytest.mark.parametrize("gate", ["on", "off"])
def test_removing_or_scrambling_labels_changes_no_decision_and_no_weight(bundle, method, gate):
    def result(outcome):
        version = outcome.version or bundle.version
        return outcome.report, Bundle(bundle.source, version).to_bytes(), outcome.probe.to_bytes()

    expected = result(reference(bundle, method, gate=gate))
    for y in (None, np.random.default_rng(0).permutation(GRAPH.y)):
        assert result(adapt(bundle, method, replace(GRAPH, y=y), gate)) == expected


def test_a_saved_bundle_resumes_to_the_same_version(bundle, method):
    resumed = adapt(Bundle.from_bytes(bundle.to_bytes()), method)
    assert encode_version(resumed.version) == encode_version(reference(bundle, method).version)


def test_two_identical_extreme_nodes_without_edges_break_nothing(bundle, method):
    graph = replace(GRAPH.subgraph([0, 1]).without_edges(), x=np.full((2, 16), 3e38, np.float32))
    assert np.isfinite(adapt(bundle, method, graph).log_p_after).all()


def test_one_node_is_declined_with_a_reason(bundle, method):
    outcome = adapt(bundle, method, GRAPH.subgraph([0]))
    assert outcome.version is None and "One node" in outcome.report.reason
