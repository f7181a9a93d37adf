"""A domain that has ended runs again, and what its first run left stays true."""

from datetime import timedelta

import pytest

from regraft.limits import Limits
from regraft.service import status
from regraft.service.store import retention, work
from regraft.service.store.records import now
from tests.programs import on_each_store
from tests.service.late import (
    M,
    described,
    found,
    gauge,
    label,
    learnt_from,
    listed,
    rerun,
    status_of,
    turned,
)
from tests.support import document, skewed, steady

GRAPH, TINY = turned(), steady(nodes=20)


@pytest.fixture
def three(adapt):
    return [adapt(name, TINY, method="none") for name in "abc"]


@on_each_store
def test_a_rerun_learns_its_own_labels_and_is_never_scored_on_them(
    api, worker, arrive, pasts, hasty
):
    first = arrive("a", GRAPH)
    measured, before = label(api, "a", GRAPH.y)["measured"], worker.store.read("m").version()
    queued = api.post(f"{M}/domains/a/rerun").json()
    assert (queued["status"], queued["decision"], queued["measured"]) == ("queued", None, measured)
    worker.work_once()

    again = described(api, "a")
    assert (pasts[-1].turn, [*pasts[-1].guarding]) == ("rerun of the latest", ["a"])
    assert (again["decision"], again["parent"], learnt_from(api)) == (
        "adapted",
        before.version,
        ["a"],
    )
    assert again["measured"] == measured and measured["version"] == first["version"]
    [earlier] = again["earlier_runs"]
    assert earlier == {field: first[field] for field in earlier}
    after = worker.store.read("m").version()
    assert (after.probe_blobs, after.memory_blobs) == (before.probe_blobs, before.memory_blobs)

    [finding, *_] = status_of(api)["findings"]
    assert finding["kind"] == "measured_fall" and "has learnt from those" in finding["message"]
    assert api.get(f"{M}/forgetting").json()["measured_average_performance"] is None
    assert rerun(api, worker, "a")["decision"] == "kept"
    erased = api.delete(f"{M}/domains/a").json()
    assert (erased["memory_versions"], erased["learnt_versions"]) == ([], [again["version"]])


@on_each_store
def test_it_keeps_its_place_in_lists_and_goes_to_the_back_of_the_queue(api, worker, three, pasts):
    revision = status_of(api)["revision"]
    api.put(f"{M}/domains/d?method=none", json=document(TINY))
    for name in "ca":
        api.post(f"{M}/domains/{name}/rerun")
    assert listed(api, "domains") == [*"abcd"]
    assert listed(api, "domains", since=revision) == [*"acd"]
    while worker.work_once():
        assert status_of(api)["findings"][0]["domain"] == "d"
    turns = [(past.name, past.turn) for past in pasts]
    assert turns == [("d", "first"), *((name, "rerun of an earlier one") for name in "ca")]
    assert listed(api, "events", "action")[-5:-3] == ["domain.requeued"] * 2


def test_after_an_old_domains_rerun_the_latest_still_speaks_for_the_model(
    api, worker, adapt, arrive, hasty, monkeypatch
):
    monkeypatch.setattr(status, "_RECENT_DOMAINS", 2)
    arrive("old", steady(1, nodes=30))
    adapt("harmed", graph := skewed(), method="gconda")
    latest = adapt("latest", steady(3, nodes=60), method="none")
    label(api, "harmed", graph.y), label(api, "old", steady(1, nodes=30).y)
    assert ("alarm", "harmed") in found(api)
    estimate = status_of(api)["estimated_accuracy"]  # of the latest, corrected by those labels

    assert rerun(api, worker, "old")["version"] == latest["version"] + 1
    assert ("alarm", "harmed") in found(api)
    assert status_of(api)["estimated_accuracy"] == estimate
    assert gauge(api, 'w1{model="m"}') == latest["shift"]["w1"]
    report = api.get(f"{M}/forgetting").json()
    assert [domain["name"] for domain in report["domains"]] == ["source", "old", "harmed", "latest"]


@on_each_store
def test_a_cancelled_or_failed_rerun_leaves_the_earlier_report(
    api, worker, adapt, three, during_step, monkeypatch
):
    def report():
        return described(api, "a") | {"rerun_at": None}

    monkeypatch.setattr(status, "_RECENT_DOMAINS", 1)
    api.post(f"{M}/domains/a/rerun")
    during_step(lambda: api.delete(f"{M}/domains/a"))
    worker.work_once()
    assert report() == three[0] and not worker.work_once()

    during_step(lambda: 1 / 0)
    error = rerun(api, worker, "a")["error"]
    assert "ZeroDivisionError" in error and report() == three[0] | {"error": error}
    actions = ["domain.requeued", "domain.cancelled", "domain.requeued", "domain.failed"]
    assert listed(api, "events", "action")[-4:] == actions
    assert ("warning", "rerun_failed") in found(api)
    assert rerun(api, worker, "a")["error"] is None
    assert ("warning", "rerun_failed") not in found(api)


@on_each_store
def test_a_domain_that_never_finished_gets_its_first_run(api, worker, adapt, during_step, pasts):
    during_step(lambda: 1 / 0)
    assert adapt("a", TINY)["status"] == "failed"
    label(api, "a", TINY.y)
    done = rerun(api, worker, "a")
    assert (pasts[-1].turn, done["earlier_runs"], done["error"]) == ("first", [], None)
    assert (done["measured"]["version"], done["attempts"]) == (1, 1)


def test_it_needs_an_ended_domain_with_its_graph_and_room_in_the_queue(api, serve, three):
    api.delete(f"{M}/domains/c")
    with serve(limits=Limits(queue=1)) as narrow:
        replies = [narrow.post(f"{M}/domains/{name}/rerun?wait=0.01") for name in "aabcx"]
    assert [reply.status_code for reply in replies] == [202, 409, 429, 409, 404]
    assert "is queued" in replies[1].text and "its graph has been erased" in replies[3].text


def test_the_first_run_stays_among_the_few_that_are_kept(api, worker, adapt, monkeypatch):
    monkeypatch.setattr(work, "MOST_EARLIER_RUNS", 2)
    adapt("a", TINY)
    runs = [rerun(api, worker, "a") for _ in range(3)][-1]["earlier_runs"]
    assert [run["version"] for run in runs] == [1, 3]
    api.post(f"{M}/rollback", json={"version": 0})
    assert rerun(api, worker, "a")["version"] == 5
    assert api.get(f"{M}/forgetting").json()["domains"][1]["name"] == "a"
    assert api.delete(f"{M}/domains/a").json()["memory_versions"] == [1, 2, 3, 4, 5]


def test_a_rerun_has_waited_only_since_it_was_asked_for(api, worker, three):
    def backdate(state):
        state.save_domain(state.domain("a").showing(created_at=now() - timedelta(days=9)))

    worker.store.change(worker.store.read("m").model, backdate)
    api.post(f"{M}/domains/a/rerun")
    assert status_of(api)["findings"][0]["domain"] == "c"
    assert gauge(api, 'queue_age_seconds{model="m"}') < 600


@on_each_store
def test_a_retention_spares_a_waiting_rerun_and_goes_by_the_first_run(
    api, worker, three, monkeypatch
):
    asked_at = now()
    api.post(f"{M}/domains/a/rerun")
    api.patch(M, json={"retention": {"graphs": 1}})
    worker.tidy()
    assert [bool(at) for at in listed(api, "domains", "graph_removed_at")] == [False, True, False]
    worker.work_once(), worker.tidy()
    assert [bool(at) for at in listed(api, "domains", "graph_removed_at")] == [True, True, False]

    monkeypatch.setattr(retention, "now", lambda: asked_at + timedelta(days=1))
    api.patch(M, json={"retention": {"days": 1}})
    worker.tidy()
    assert listed(api, "domains") == []
