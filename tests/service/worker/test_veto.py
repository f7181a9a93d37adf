"""Late labels guard an earlier domain against the updates of later ones."""

import numpy as np
import pytest

from regraft.adaptation.past import MOST_GUARDING_DOMAINS
from tests.support import aimed_at, document, drifted, predicted

M = "/v1/models/m"
EARLIER, LATER = drifted(1), drifted(2)


@pytest.fixture(autouse=True)
def _without_learning(api):
    """So that only a candidate which passes the gate makes a version."""
    api.patch(M, json={"learn_from_labels": False})


@pytest.fixture
def contrary(bundle):
    """Labels by which version 0 is always right, so that any change of its answers is a loss."""
    return lambda graph: predicted(bundle.source, bundle.version, graph).argmax(axis=1)


def send(api, name, graph, method="auto"):
    query = {"method": method, "class_mix": "source"}
    assert api.put(f"{M}/domains/{name}", json=document(graph), params=query).status_code == 202


def label(api, name, labels, sampling="random"):
    body = {"labels": np.asarray(labels).tolist(), "sampling": sampling}
    assert api.put(f"{M}/domains/{name}/labels", json=body).status_code == 200


def outcome(api, worker, name="later"):
    while worker.work_once():
        pass
    return api.get(f"{M}/domains/{name}").json()


def test_random_labels_of_an_earlier_domain_veto_until_they_are_retracted(api, worker, contrary):
    send(api, "earlier", EARLIER, method="none")
    label(api, "earlier", contrary(EARLIER))
    send(api, "later", LATER)
    vetoed = outcome(api, worker)
    assert vetoed["decision"] == "kept" and "late labels of 'earlier'" in vetoed["reason"]
    assert all(c["measured_past_change"] < -0.05 for c in vetoed["candidates"])

    label(api, "earlier", [-1] * EARLIER.num_nodes)
    send(api, "again", LATER)
    assert outcome(api, worker, "again")["decision"] == "adapted"


def test_labels_that_bear_the_update_out_are_no_veto(api, worker):
    send(api, "earlier", EARLIER, method="none")
    label(api, "earlier", EARLIER.y)
    send(api, "later", LATER)
    assert outcome(api, worker)["decision"] == "adapted"


def test_selected_labels_a_domains_own_and_those_of_a_queued_one_are_no_veto(api, worker, contrary):
    send(api, "earlier", EARLIER, method="none")
    send(api, "later", LATER)
    send(api, "queued", EARLIER, method="none")
    label(api, "earlier", contrary(EARLIER), "selected")
    label(api, "later", contrary(LATER))
    label(api, "queued", contrary(EARLIER))
    domain = outcome(api, worker)
    assert domain["decision"] == "adapted"
    assert all(c["measured_past_change"] is None for c in domain["candidates"])


def test_two_labels_are_too_few_for_a_veto(api, worker, bundle, contrary):
    # Version 0 is barely wrong about these nodes, so an update puts them right.
    log_p, answers = predicted(bundle.source, bundle.version, EARLIER), contrary(EARLIER)
    margins = log_p.max(axis=1) - log_p[np.arange(len(answers)), EARLIER.y]
    nodes = np.argsort(np.where((answers == 0) & (EARLIER.y != 0), margins, np.inf))[:2]
    send(api, "earlier", EARLIER, method="none")
    label(api, "earlier", np.where(np.isin(np.arange(len(answers)), nodes), answers, -1))
    send(api, "later", LATER)
    assert outcome(api, worker)["decision"] == "adapted"
    assert api.get(f"{M}/forgetting").json()["domains"][1]["measured_forgetting"] == -1


def test_the_latest_few_domains_that_can_be_scored_stand_guard(api, adapt, bundle, pasts):
    api.delete(M)
    api.put(M, content=aimed_at(bundle, "roc_auc").to_bytes())
    graph, names = drifted(nodes=20), [f"d{n}" for n in range(MOST_GUARDING_DOMAINS + 1)]
    for name in [*names, "one-class"]:
        adapt(name, graph, method="none")
    for name in names:
        label(api, name, graph.y)
    label(api, "one-class", [0] * 20)
    adapt("unlabelled", graph, method="none")
    found = pasts[-1].guarding
    assert sorted(found) == names[1:] and found["d1"][1].evidence.tolist() == graph.y.tolist()
