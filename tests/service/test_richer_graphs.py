"""A graph with types, edge features, repeats and gaps, through a server."""

import json
from dataclasses import replace

import numpy as np
import pytest

import regraft
from benchmarks.richer.generated import payments
from regraft.graphs.formats import to_npz

M = "/v1/models/m"
GRAPH = payments(200, 1).subgraph(np.arange(250)[::-1])


@pytest.fixture(scope="module")
def model():
    return regraft.fit(payments(300, 0), multigraph=True)


@pytest.fixture
def api(serve, model):
    with serve() as client:
        assert client.put(M, content=model.to_bytes()).status_code == 201
        yield client


def arrays(graph):
    given = {"x": graph.x, "edge_index": graph.edge_index} | graph.without_labels().present()
    return {key: np.asarray(value) for key, value in given.items()}


def test_every_way_in_gives_the_models_own_answers(api, model):
    given, expected = arrays(GRAPH), model.predict(GRAPH).probabilities
    text = json.dumps({key: value.tolist() for key, value in given.items()})
    for body in (text.replace("NaN", "null"), to_npz(GRAPH)):
        reply = api.post(f"{M}/predict", content=body).json()
        np.testing.assert_allclose(reply["probabilities"], expected, atol=1e-6)
        assert not reply["warnings"]
    inputs = [
        {"name": key, "datatype": "FP64", "shape": value.shape, "data": value.ravel().tolist()}
        for key, value in given.items()
        if not key.endswith("names")
    ]
    reply = api.post("/v2/models/m/infer", content=json.dumps({"inputs": inputs})).json()
    np.testing.assert_allclose(reply["outputs"][1]["data"], expected.ravel(), atol=1e-6)


def test_only_classified_nodes_are_requested_measured_and_learnt_from(api, worker, model):
    path = f"{M}/domains/may"
    assert api.put(path, content=to_npz(GRAPH)).status_code == 202
    assert api.put(path, content=to_npz(GRAPH)).status_code == 200
    assert (
        api.put(path, content=to_npz(replace(GRAPH, edge_attr=2 * GRAPH.edge_attr))).status_code
        == 409
    )
    assert worker.work_once()
    domain = api.get(path).json()
    assert (domain["nodes"], domain["classified"], domain["edges"]) == (250, 200, 800)
    assert min(api.post(f"{path}/label-requests", json={"count": 50}).json()["node_ids"]) >= 50
    measured = api.put(f"{path}/labels", json={"labels": GRAPH.y.tolist()}).json()["measured"]
    assert measured["before"] == pytest.approx((model.predict(GRAPH).labels == GRAPH.y)[50:].mean())
    assert api.post(f"{path}/rerun").status_code == 202
    assert worker.work_once()
    assert "200 late labels" in api.get(path).json()["reason"]
    assert [one["agreement"] > 0.7 for one in api.get(f"{M}/forgetting").json()["domains"]] == [
        True
    ] * 2


def test_a_retrained_bundle_must_read_the_same_inputs(api):
    other = regraft.fit(replace(payments(100, 0), edge_attr=None), multigraph=True)
    reply = api.post(f"{M}/versions", content=other.to_bytes())
    assert reply.status_code == 422
    assert reply.json()["error"].startswith("inputs: ")
