"""Approval, aliases, pausing, retrained roots and the event log."""

import json
from dataclasses import replace

import numpy as np
import pytest

from regraft.service.store.publishing import MOST_ALIASES
from regraft.training.fit import FitSettings, fit
from tests.programs import on_each_store
from tests.support import aimed_at, document, drifted, predicted, steady

M = "/v1/models/m"
GRAPH = drifted(nodes=30)


@pytest.fixture(scope="module")
def retrained():
    return fit([drifted(nodes=200)], FitSettings(backbone="sage"))


def served(api, **query):
    return api.post(f"{M}/predict", json=document(GRAPH), params=query).json()


def items(api, route, **query):
    return api.get(f"{M}/{route}", params=query).json()["items"]


@on_each_store
def test_under_manual_publishing_a_version_serves_only_once_approved(api, adapt, serve):
    assert api.patch(M, json={"publish": "manual"}).json()["publish"] == "manual"
    a, b = adapt("a", GRAPH), adapt("b", GRAPH)
    assert [(d["decision"], d["parent"], d["version"]) for d in (a, b)] == [
        ("proposed", 0, 1),
        ("proposed", 0, 2),
    ]
    assert (served(api)["version"], served(api, version=1)["version"]) == (0, 1)
    assert [d["name"] for d in api.get(f"{M}/forgetting").json()["domains"]] == ["source"]
    approval = {"version": 1, "expected_version": 0}
    with serve() as other:
        assert served(other)["version"] == 0
        assert api.put(f"{M}/aliases/current", json=approval).json()["version"] == 1
        assert served(other) == served(api, version=1)
    assert api.put(f"{M}/aliases/current", json=approval | {"version": 2}).status_code == 409
    assert adapt("c", GRAPH)["parent"] == 1
    assert adapt("d", GRAPH, method="none")["decision"] == "kept"


def test_an_alias_names_a_version_until_it_is_moved_or_deleted(api, adapt):
    assert api.put(f"{M}/aliases/stable", json={"version": 0}).status_code == 200
    adapt("a", GRAPH)
    assert items(api, "aliases") == [
        {"name": "current", "version": 1},
        {"name": "stable", "version": 0},
    ]
    assert items(api, "aliases", after="current") == items(api, "aliases", order="desc", limit=1)
    assert served(api, version="stable") == served(api, version=0) != served(api, version="current")
    assert api.delete(f"{M}/aliases/stable").status_code == 204
    assert "no alias 'stable'" in served(api, version="stable")["error"]


@pytest.mark.parametrize(
    ("method", "route", "body", "status", "named"),
    [
        ("PUT", "/aliases/7", {"version": 0}, 422, "version number"),
        ("PUT", "/aliases/a b", {"version": 0}, 422, "alias name"),
        ("PUT", "/aliases/a", {}, 422, "version"),
        ("PUT", "/aliases/a", {"version": 5}, 404, "no version 5"),
        ("PUT", "/aliases/a", {"version": 0, "expected_version": 0}, 409, "does not exist"),
        ("PUT", "/aliases/a", {"version": 0, "note": "\ud800"}, 422, "hex escape"),
        ("DELETE", "/aliases/current", None, 409, "not deleted"),
        ("DELETE", "/aliases/a", None, 404, "no alias"),
        ("PATCH", "", {"publish": "never"}, 422, "publish"),
        ("PATCH", "", {"paused": "no"}, 422, "paused"),
        ("PATCH", "", {"paused": True, "retention": {"versions": 0}}, 422, "retention.versions"),
        ("PATCH", "", {"retention": {"days": float("nan")}}, 422, "retention.days"),
        ("PATCH", "", {"retention": {"weeks": 1}}, 422, "weeks"),
        ("POST", "/versions", {}, 422, "bundle"),
        ("POST", f"/predict?version={'9' * 128}", document(GRAPH), 404, "no version"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_refused_change_changes_nothing(api, method, route, body, status, named):
    before = api.get(M).json(), items(api, "events")
    reply = api.request(method, M + route, content=json.dumps(body))
    assert reply.status_code == status and named in reply.json()["error"]
    assert (api.get(M).json(), items(api, "events")) == before


def test_aliases_are_bounded_and_the_last_can_still_move(api):
    statuses = [
        api.put(f"{M}/aliases/a{n}", json={"version": 0}).status_code for n in range(MOST_ALIASES)
    ]
    assert statuses == [200] * (MOST_ALIASES - 1) + [409]
    assert api.put(f"{M}/aliases/a0", json={"version": 0}).status_code == 200


def test_settings_that_are_left_out_stay_and_null_clears(api):
    api.patch(M, json={"publish": "manual", "retention": {"versions": 5, "days": 30}})
    model = api.patch(M, json={"retention": {"days": None, "graphs": 2}}).json()
    kept = {rule: most for rule, most in model["retention"].items() if most}
    assert (model["publish"], kept) == ("manual", {"versions": 5, "graphs": 2})
    assert not any(api.patch(M, json={"retention": None}).json()["retention"].values())


def test_a_paused_model_predicts_and_queues_but_does_not_adapt(api, worker):
    api.patch(M, json={"paused": True})
    assert api.put(f"{M}/domains/a?method=none", json=document(GRAPH)).status_code == 202
    assert served(api)["version"] == 0 and not worker.work_once()
    api.patch(M, json={"paused": False})
    assert worker.work_once() and api.get(f"{M}/domains/a").json()["status"] == "done"


@on_each_store
def test_a_retrained_bundle_becomes_a_root_that_later_domains_start_from(
    api, adapt, bundle, retrained
):
    adapt("before", GRAPH)
    first, again = (api.post(f"{M}/versions", content=retrained.to_bytes()) for _ in range(2))
    assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())
    assert (first.json()["version"], first.json()["parent"]) == (2, None)
    expected = np.exp(predicted(retrained.source, retrained.version, GRAPH))
    np.testing.assert_array_equal(np.float32(served(api)["probabilities"]), expected)
    assert api.get(M).json()["backbone"] == "sage"
    assert api.get(f"{M}/versions/2/bundle").content == retrained.to_bytes()

    after = adapt("after", GRAPH)
    assert after["parent"] == 2 and after["shift"]["w1"] == after["shift"]["w1_current"]
    assert [d["name"] for d in api.get(f"{M}/forgetting").json()["domains"]] == ["source", "after"]
    back = api.post(f"{M}/rollback", json={"version": 1}).json()
    assert back["backbone"] == bundle.source.architecture.backbone != "sage"
    assert api.put(M, content=bundle.to_bytes()).status_code == 200  # as `serve` does on a restart


def test_a_retrained_bundle_waits_for_approval_too(api, retrained):
    api.patch(M, json={"publish": "manual"})
    assert api.post(f"{M}/versions", content=retrained.to_bytes()).json()["version"] == 1
    assert served(api)["version"] == 0


def test_a_retrained_bundle_must_read_and_answer_the_same_things(api, bundle):
    two_classes = steady(nodes=100)
    other = fit([replace(two_classes, y=two_classes.y % 2)], FitSettings())
    for unlike, named in ((other, "classes"), (aimed_at(bundle, "macro_f1"), "metric")):
        reply = api.post(f"{M}/versions", content=unlike.to_bytes())
        assert reply.status_code == 422 and reply.json()["error"].startswith(named)
    assert len(items(api, "versions")) == 1


@on_each_store
def test_the_event_log_says_who_changed_what_and_why(api, worker):
    api.put(
        f"{M}/domains/a?method=tent&gate=off", json=document(GRAPH), headers={"X-Request-ID": "r1"}
    )
    worker.work_once()
    api.post(f"{M}/rollback", json={"note": "<b>worse</b> in März"})
    api.patch(M, json={"paused": True, "publish": "auto", "note": "looking into it"})
    api.patch(M, json={"paused": True})
    created, queued, adapted, rolled_back, paused = events = items(api, "events")
    assert [event["action"] for event in events] == [
        "model.created",
        "domain.queued",
        "domain.adapted",
        "model.rolled_back",
        "model.changed",
    ]
    assert (created["actor"], adapted["actor"]) == ("anonymous", "worker")
    assert queued["request_id"] == adapted["request_id"] == "r1"
    move = {"previous_version": 1, "version": 0, "note": "<b>worse</b> in März"}
    assert move.items() <= rolled_back.items()
    assert (paused["settings"], paused["note"]) == ({"paused": True}, "looking into it")
    assert items(api, "events", after=4) == [paused]
