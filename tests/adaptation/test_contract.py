"""What every method promises. A new one is tested by being registered or installed."""

import functools
from dataclasses import replace

import pytest
from torch_geometric.nn import GIN

import regraft
from regraft.adaptation.methods import METHODS, gconda, method_names
from regraft.api.contract import PROMISES, Trial
from regraft.training.bundle import Bundle
from tests.nets import SOURCE, as_data, trained
from tests.support import drifted

GRAPH = drifted(nodes=300)

pytestmark = pytest.mark.parametrize("method", [n for n in method_names() if METHODS.get(n, True)])


@pytest.fixture(autouse=True)
def short_schedule(monkeypatch):
    """These promises hold after any number of steps, and Gconda's published number is slow."""
    monkeypatch.setattr(gconda, "_STEPS", 10)


@pytest.fixture(scope="module")
def wrapped():
    module = trained(lambda: GIN(16, 8, 2, 3, norm="batch_norm", dropout=0.2), epochs=5)
    return Bundle.from_bytes(regraft.wrap(module, SOURCE, device="cpu").to_bytes())


trial = functools.cache(Trial)
RAW = replace(GRAPH, x=as_data(GRAPH).x.numpy())


@pytest.mark.parametrize("promise", PROMISES)
def test_it_keeps_the_promise(bundle, method, promise):
    assert promise(trial(method, bundle, GRAPH))


@pytest.mark.parametrize("promise", PROMISES)
def test_it_keeps_the_promise_on_a_wrapped_module(wrapped, method, promise):
    assert promise(trial(method, wrapped, RAW))


def test_with_the_gate_off_one_candidate_serves_and_the_domain_is_remembered(bundle, method):
    outcome = trial(method, bundle, GRAPH).reference
    assert outcome.report.decision == "adapted"
    assert [candidate.served for candidate in outcome.report.candidates].count(True) == 1
    assert len(outcome.version.memory) == 2


def test_one_node_is_declined_with_a_reason(bundle, method):
    outcome = trial(method, bundle, GRAPH).run(GRAPH.subgraph([0]))
    assert outcome.version is None and "One node" in outcome.report.reason
