"""Label requests, calibration, sets and decision rules, over HTTP."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest

from regraft.api.model import Model
from regraft.models.devices import CPU
from tests.fraud import day, fraud_bundle
from tests.programs import on_each_store
from tests.service.late import M, described, label, rerun, turned
from tests.support import document, steady

F = "/v1/models/f"


@pytest.fixture
def fraud(api):
    api.put(F, content=fraud_bundle().to_bytes()).raise_for_status()
    return lambda graph, **query: api.post(
        f"{F}/predict", json=document(graph), params=query
    ).json()


def ask(api, name, count, **headers):
    return api.post(f"{M}/domains/{name}/label-requests", json={"count": count}, headers=headers)


@on_each_store
def test_requested_labels_correct_this_estimate_and_later_ones(api, adapt, serve):
    graph = turned(nodes=400)
    blind, _ = (adapt(name, graph, method="none")["estimated_score"] for name in "ab")
    first, second = (ask(api, "a", count).json()["node_ids"] for count in (30, 20))
    assert len({*first, *second}) == 50
    reply = label(api, "a", graph.y[first + second], node_ids=first + second, sampling="requested")
    assert (
        reply["measured"]["labels"] == 50 and reply["estimated_score"]["high"] < 0.3 < blind["low"]
    )
    other = serve()
    second_thoughts = label(api, "a", (graph.y[first] - 1) % 3, node_ids=first)
    assert second_thoughts["estimated_score"]["value"] > reply["estimated_score"]["high"]
    label(api, "a", graph.y[first], node_ids=first)
    assert described(other, "a")["estimated_score"] == reply["estimated_score"]
    assert described(other, "b")["estimated_score"]["value"] < 0.4
    assert api.post(f"{M}/shift", json=document(graph)).json()["estimated_score"]["value"] < 0.4
    api.delete(f"{M}/domains/a")
    assert described(other, "b")["estimated_score"] == blind


def test_the_server_gives_the_figures_that_python_does(api, arrive, worker, bundle):
    model = Model(bundle, CPU)
    for seed in range(2):
        arrive(name := f"d{seed}", graph := turned(seed))
        model.adapt(graph, name=name)
        ids = model.request_labels(60)
        assert ask(api, name, 60).json()["node_ids"] == ids
        label(api, name, graph.y[ids], node_ids=ids, sampling="requested")
        model.add_labels(graph.y[ids], ids=ids, sampling="requested")
        rerun(api, worker, name)
        model.rerun()
    served = api.post(f"{M}/predict?calibrated=true&coverage=0.8", json=document(turned(5))).json()
    own = model.predict(turned(5), calibrated=True, coverage=0.8)
    np.testing.assert_allclose(served["probabilities"], own.probabilities, atol=1e-4)
    assert served["sets"] == own.sets
    estimate = model.add_labels([], ids=[]).estimated_score
    assert described(api, "d1")["estimated_score"] == pytest.approx(estimate.model_dump())
    assert api.get(f"{M}/calibration").json()["labels"] == 120


def test_the_form_is_inert_and_comes_back_as_a_spreadsheet_saves_it(api, worker):
    graph = steady(nodes=6)
    ids = ["=1+1", "'=1+1", "@b", "-3", "a,b", "ü"]
    api.put(f"{M}/domains/a?method=none", json=document(graph) | {"node_ids": ids})
    worker.work_once()
    _, *rows = csv.reader(io.StringIO(ask(api, "a", 6, accept="text/csv").text))
    assert [row[0] for row in rows] == ["'=1+1", "''=1+1", "'@b", "-3", "a,b", "ü"]
    lines = [
        "id;label",
        *(f"{row[0]};{y}" for row, y in zip(rows[:5], graph.y, strict=False)),
        "ü;",
    ]
    body, headers = "\r\n".join(lines).encode("utf-8-sig"), {"content-type": "text/csv"}
    reply = api.put(f"{M}/domains/a/labels?sampling=requested", content=body, headers=headers)
    assert reply.json()["measured"]["labels"] == 5


def test_a_rule_sets_the_labels_on_every_route_until_it_is_cleared(api, fraud, worker):
    graph, usual = day(nodes=1200), fraud(day(nodes=1200))
    assert api.patch(F, json={"decision": {"flag_share": 0.1}}).json()["decision"] == {
        "flag_share": 0.1
    }
    assert (
        sum(fraud(graph)["labels"]) == 120
        and fraud(graph)["probabilities"] == usual["probabilities"]
    )
    api.put(f"{F}/domains/a?class_mix=source&gate=off", json=document(day(1, 0.5)))
    worker.work_once()
    domain = api.get(f"{F}/domains/a").json()
    assert domain["decision"] == "adapted" and domain["flagged"]["after"] == pytest.approx(0.1)
    small = day(2, 0.5, nodes=500)
    labels = fraud(small)["labels"]
    assert np.mean(labels) == pytest.approx(0.1, abs=0.04)
    inputs = [
        {"name": name, "datatype": kind, "shape": array.shape, "data": array.ravel().tolist()}
        for name, kind, array in (("x", "FP32", small.x), ("edge_index", "INT64", small.edge_index))
    ]
    assert (
        api.post("/v2/models/f/infer", json={"inputs": inputs}).json()["outputs"][0]["data"]
        == labels
    )
    assert api.patch(F, json={"paused": False}).json()["decision"] == {"flag_share": 0.1}
    api.patch(F, json={"decision": None})
    assert fraud(graph, version=0)["labels"] == usual["labels"]


def test_a_retrained_model_does_not_answer_for_the_old_ones_errors(api, adapt, private_bundle):
    adapt("a", graph := turned(), method="none")
    label(api, "a", graph.y)
    api.post(f"{M}/versions", content=private_bundle.to_bytes())
    assert api.post(f"{M}/shift", json=document(graph)).json()["estimated_score"]["value"] > 0.8
    assert len(api.post(f"{M}/predict?coverage=0.9", json=document(graph)).json()["sets"]) == 120


@pytest.mark.parametrize(
    ("verb", "path", "body", "cause"),
    [
        ("POST", f"{M}/predict?coverage=1", None, "coverage"),
        ("POST", f"{M}/predict?coverage=nan", None, "coverage"),
        ("PATCH", M, {"decision": {"threshold": 0.3}, "paused": True}, "two classes"),
        ("PATCH", F, {"decision": {"threshold": 0.3, "precision": 0.5}}, "exactly one"),
        ("PATCH", F, {"decision": {}}, "exactly one"),
        ("PATCH", F, {"decision": {"flag_share": 5}}, "flag_share"),
        ("PATCH", M, {"webhook": "file:///a", "paused": True}, "http"),
        ("POST", f"{M}/domains/a/label-requests", {"count": 0}, "count"),
        ("POST", f"{M}/domains/a/label-requests", {"count": 31}, "more than the 30"),
        (
            "PUT",
            f"{M}/domains/a/labels",
            {"labels": [0] * 30, "sampling": "requested"},
            "never requested",
        ),
    ],
)
def test_bad_input_changes_nothing(api, adapt, fraud, verb, path, body, cause):
    adapt("a", graph := steady(nodes=30), method="none")
    before = api.get("/v1/status").json()
    reply = api.request(verb, path, json=body or document(replace(graph, y=None)))
    assert reply.status_code == 422 and cause in reply.json()["error"]
    assert api.get("/v1/status").json() == before


def test_labels_are_requested_only_of_a_domain_that_is_done(api):
    api.put(f"{M}/domains/a", json=document(steady(nodes=30)))
    assert (ask(api, "a", 5).status_code, ask(api, "b", 5).status_code) == (409, 404)
