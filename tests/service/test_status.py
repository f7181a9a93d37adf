"""What the dashboard reads: the status, the domains that changed, and brief forgetting reports."""

from datetime import timedelta

import numpy as np

from regraft.memory import pool
from regraft.service import forgetting, status
from regraft.service.store.records import now
from tests.fraud import day, fraud_bundle
from tests.programs import on_each_store
from tests.service.late import gauge, turned
from tests.support import document, drifted, skewed, steady

M = "/v1/models/m"


def status_of(api):
    return api.get("/v1/status").json()["items"][0]


def found(api):
    return [(finding["level"], finding["kind"]) for finding in status_of(api)["findings"]]


def label(api, name, labels):
    api.put(f"{M}/domains/{name}/labels", json={"labels": labels.tolist()}).raise_for_status()


def names(reply):
    return [entry["name"] for entry in reply.json()["items"]]


def test_the_verdict_is_about_the_version_that_serves(api, adapt):
    assert found(api) == [("unknown", "unchecked")]
    adapt("a", steady(), method="none")
    assert found(api) == [("well", "steady")]
    adapt("b", steady(1))
    latest = adapt("c", steady(2))
    assert found(api) == [("well", "adapted")]
    assert status_of(api)["estimated_accuracy"] == latest["estimated_accuracy_after"]
    api.post(f"{M}/rollback")
    assert status_of(api)["estimated_accuracy"] == latest["shift"]["estimated_accuracy"]
    api.post(f"{M}/rollback")
    assert found(api) == [("unknown", "unchecked")]


def test_late_labels_outrank_the_estimate_both_ways(api, adapt):
    adapt("swapped", graph := steady(), method="none")
    label(api, "swapped", (graph.y + 1) % 3)
    assert found(api) == [("alarm", "measured_fall")]
    label(api, "swapped", graph.y)
    assert found(api) == [("well", "steady")]

    adapt("drifted", graph := drifted(), method="none")
    assert [kind for _, kind in found(api)] == ["estimated_fall"]
    label(api, "drifted", (graph.y + 1) % 3)
    assert found(api) == [("alarm", "measured_fall")]
    label(api, "drifted", np.array(api.post(f"{M}/predict", json=document(graph)).json()["labels"]))
    assert found(api) == [("well", "shifted")]


def test_a_harmful_update_is_named_until_it_is_rolled_back(api, adapt):
    adapt("a", graph := skewed(), method="gconda")
    adapt("b", steady(), method="none")
    label(api, "a", graph.y)
    assert ("alarm", "harmed") in found(api)
    api.post(f"{M}/rollback")
    assert ("alarm", "harmed") not in found(api)


def test_a_proposal_waits_until_current_moves(api, adapt, private_bundle):
    api.patch(M, json={"publish": "manual"})
    adapt("a", steady())
    [finding] = status_of(api)["findings"]
    assert (finding["kind"], finding["domain"], finding["version"]) == ("proposed", "a", 1)
    api.put(f"{M}/aliases/current", json={"version": 1})
    api.post(f"{M}/rollback")
    assert found(api) == [("well", "steady")]
    api.post(f"{M}/versions", content=private_bundle.to_bytes())
    assert status_of(api)["findings"][0]["version"] == 2


def test_a_failure_counts_less_after_a_success_and_not_at_all_once_erased(api, adapt, during_step):
    during_step(lambda: 1 / 0)
    adapt("bad", steady())
    assert found(api)[0] == ("alarm", "failed")
    adapt("good", steady(), method="none")
    assert found(api) == [("warning", "failed")]
    api.delete(f"{M}/domains/bad")
    assert found(api) == [("well", "steady")]


def test_a_long_wait_is_an_alarm_unless_the_model_is_paused(api, adapt, monkeypatch):
    adapt("a", steady(), method="none")
    api.put(f"{M}/domains/b", json=document(steady(nodes=9)))
    assert found(api) == [("well", "steady")]
    monkeypatch.setattr(status, "now", lambda: now() + timedelta(minutes=16))
    assert found(api) == [("alarm", "stuck")]
    api.patch(M, json={"paused": True})
    assert found(api) == [("warning", "paused")]


def test_a_model_that_cannot_be_loaded_is_an_alarm_and_no_error(api, serve, tmp_path, blob_files):
    for key in blob_files():
        (tmp_path / "blobs" / key).unlink()
    assert found(serve())[0] == ("alarm", "unavailable")


@on_each_store
def test_since_leaves_out_unchanged_domains_while_the_events_can_tell(api, adapt, worker):
    for name in "abc":
        adapt(name, graph := steady(nodes=30), method="none")
    api.put(f"{M}/domains/d", json=document(graph))
    since = f"{M}/domains?since={status_of(api)['revision']}"
    assert names(api.get(since)) == ["d"]  # it may start to run, which is no event
    label(api, "b", graph.y)
    api.delete(f"{M}/domains/a")
    assert names(api.get(since)) == ["a", "b", "d"]
    assert names(api.get(f"{since}&after=a&limit=1")) == ["b"]
    api.patch(M, json={"retention": {"events": 1}})
    worker.tidy()
    assert names(api.get(since)) == ["a", "b", "c", "d"]


def test_an_older_versions_forgetting_is_what_it_was_while_it_served(api, adapt, serve):
    adapt("a", drifted(nodes=300))
    adapt("b", steady(nodes=300))
    then = api.get(f"{M}/forgetting").json()
    api.put(f"{M}/aliases/old", json={"version": 2})
    adapt("c", skewed())
    other = serve()
    assert other.get(f"{M}/forgetting?brief=true").json() == api.get(f"{M}/forgetting").json()
    for query in ("version=2&brief=true", "version=old"):
        assert other.get(f"{M}/forgetting?{query}").json() == then
    assert other.get(f"{M}/forgetting?version=9").status_code == 404


def test_a_brief_report_is_bounded_in_domains_and_in_their_size(api, adapt, monkeypatch):
    monkeypatch.setattr(pool, "MOST_PROBES", 2)
    monkeypatch.setattr(forgetting, "_BRIEF_NODES", 50)
    for name, nodes in {"a": 50, "b": 50, "c": 51}.items():
        adapt(name, steady(nodes=nodes), method="none")
    entries = api.get(f"{M}/forgetting?brief=true").json()["domains"]
    bases = {entry["name"]: entry["basis"] for entry in entries}
    assert bases == {"source": "graph", "a": "graph", "c": "probe"}


def test_a_few_old_labels_still_count_and_are_pooled(api, adapt, monkeypatch):
    monkeypatch.setattr(status, "_RECENT_DOMAINS", 2)
    for name in "abc":
        adapt(name, graph := turned(nodes=60), method="none")
        api.put(f"{M}/domains/{name}/labels", json={"labels": [int(graph.y[0])], "node_ids": [0]})
    for name in "def":
        adapt(name, graph, method="none")
    assert found(api)[0] == ("alarm", "measured_fall")
    assert status_of(api)["measured_score"]["domains"] == ["c", "b"]
    assert [gauge(api, f'{name}{{model="m"}}') for name in ("verdict", "measured_score")] == [3, 0]


def test_a_harm_is_not_forgotten_until_a_later_version_is_shown_to_be_well(api, adapt, monkeypatch):
    monkeypatch.setattr(status, "_RECENT_DOMAINS", 2)
    adapt("a", graph := skewed(), method="gconda")
    label(api, "a", graph.y)
    for name in "bcd":
        adapt(name, graph := steady(nodes=200))
    assert ("alarm", "harmed") in found(api)
    label(api, "d", np.array(api.post(f"{M}/predict", json=document(graph)).json()["labels"]))
    assert ("alarm", "harmed") not in found(api)


def test_the_verdict_goes_by_the_models_own_metric(api, worker):
    api.delete(M)
    api.put(M, content=fraud_bundle().to_bytes())
    api.put(f"{M}/domains/a?method=none", json=document(graph := day()))
    worker.work_once()
    assert found(api) == [("well", "steady")]
    label(api, "a", np.roll(graph.y, 1))
    assert found(api) == [("alarm", "measured_fall")]
    assert "average precision is" in status_of(api)["findings"][0]["message"]
