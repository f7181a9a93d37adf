import io
import json

import numpy as np
import pytest

from regraft.graphs.formats import NPZ, to_npz
from regraft.models.devices import CPU
from regraft.service import artifacts
from regraft.service.inference.resolver import Resolver
from regraft.training.bundle import Bundle
from tests.support import document, drifted, predicted, steady

M = "/v1/models/m"
GRAPH = steady(nodes=40)


def test_health_and_the_openapi_document(api):
    assert [api.get(path).status_code for path in ("/healthz", "/readyz", "/docs")] == [200] * 3
    assert "/v1/models/{model}/domains/{name}/labels" in api.get("/openapi.json").json()["paths"]


def test_a_model_whose_weights_are_damaged_is_not_ready(api, serve, worker, tmp_path):
    blob = worker.store.read("m").version(0).weights_blob
    (tmp_path / "blobs" / blob).write_bytes(b"rot")
    with serve() as restarted:
        reply = restarted.get("/readyz")
    assert reply.status_code == 503 and "damaged" in reply.json()["error"]


def test_uploading_again_is_harmless_and_another_bundle_is_a_conflict(api, bundle, private_bundle):
    same = api.put(M, content=bundle.to_bytes(), headers={"Content-Type": "application/json"})
    assert same.status_code == 200
    expected = {"name": "m", "version": 0, "classes": ["0", "1", "2"], "features": 16}
    assert expected.items() <= same.json().items()
    assert api.put(M, content=private_bundle.to_bytes()).status_code == 409
    assert api.get(f"{M}/versions/0/bundle").content == bundle.to_bytes()


def test_a_damaged_bundle_or_a_bad_name_registers_nothing(api, bundle):
    cut = api.put("/v1/models/cut", content=bundle.to_bytes()[:-50])
    assert (cut.status_code, cut.json()["code"]) == (422, "invalid_bundle")
    for name in (".hidden", "a b", "é", "x" * 129, "a%0A"):
        assert api.put(f"/v1/models/{name}", content=bundle.to_bytes()).status_code == 422
    assert [model["name"] for model in api.get("/v1/models").json()["items"]] == ["m"]


def test_removing_a_model_removes_all_that_it_held(api, adapt, bundle, tmp_path):
    adapt("a", GRAPH)
    assert api.delete(M).status_code == 204
    assert (api.get(M).status_code, api.get("/readyz").status_code) == (404, 200)
    assert [path.name for path in (tmp_path / "blobs").iterdir()] == ["stores"]
    assert api.put(M, content=bundle.to_bytes()).json()["version"] == 0
    assert api.get(f"{M}/domains").json() == {"items": [], "next": None}


def test_json_and_npz_give_the_models_answers(api, bundle):
    expected = np.exp(predicted(bundle.source, bundle.version, GRAPH))
    reply = api.post(f"{M}/predict", content=json.dumps(document(GRAPH))).json()
    assert (reply["version"], reply["labels"]) == (0, expected.argmax(axis=1).tolist())
    np.testing.assert_array_equal(np.float32(reply["probabilities"]), expected)
    headers = {"Content-Type": NPZ, "Accept": NPZ}
    arrays = np.load(
        io.BytesIO(api.post(f"{M}/predict", content=to_npz(GRAPH), headers=headers).content)
    )
    np.testing.assert_array_equal(arrays["probabilities"], expected)
    assert (arrays["version"], arrays["classes"].tolist()) == (0, ["0", "1", "2"])


def test_renumbering_nodes_only_reorders_answers_and_ids_come_back_as_sent(api):
    ids = [row if row % 2 else f"<b>{row}" for row in range(40)]
    edges = [[ids[one], ids[other]] for one, other in GRAPH.edge_index.T]
    body = {"x": GRAPH.x[::-1].tolist(), "node_ids": ids[::-1], "edges": edges}
    reply = api.post(f"{M}/predict", json=body).json()
    plain = api.post(f"{M}/predict", json=document(GRAPH)).json()
    assert reply["node_ids"] == ids[::-1]
    np.testing.assert_allclose(reply["probabilities"][::-1], plain["probabilities"], atol=1e-5)


def test_one_node_without_edges_gets_a_prediction_and_a_shift_report(api):
    body = {"x": [[3e38] * 16], "edge_index": []}
    [row] = api.post(f"{M}/predict", json=body).json()["probabilities"]
    assert sum(row) == pytest.approx(1)
    assert api.post(f"{M}/shift", json=body).json()["shifted"] is None


def test_w1_stays_with_the_root_version_while_w1_current_follows_the_one_asked_for(api, adapt):
    graph = drifted()
    on_arrival = adapt("a", graph, method="gcal")["shift"]
    current = api.post(f"{M}/shift", json=document(graph)).json()
    assert api.post(f"{M}/shift?version=0", json=document(graph)).json() == on_arrival
    assert current["w1"] == on_arrival["w1"] == on_arrival["w1_current"] > current["w1_current"]


def test_versions_rollback_and_branching(api, adapt):
    def answers(**query):
        return api.post(f"{M}/predict", json=document(GRAPH), params=query).json()

    adapt("a", drifted(1))
    first = answers()
    adapt("b", drifted(2))
    assert answers(version=1) == first != answers()
    assert api.post(f"{M}/rollback", json={"expected_version": 1}).status_code == 409
    assert api.post(f"{M}/rollback").json()["version"] == 1
    assert answers() == first
    adapt("c", drifted(3))
    versions = api.get(f"{M}/versions").json()["items"]
    lineage = [(v["version"], v["parent"], v["domain"]) for v in versions]
    assert lineage == [(0, None, None), (1, 0, "a"), (2, 1, "b"), (3, 1, "c")]
    assert api.post(f"{M}/rollback", json={"version": 0, "expected_version": 3}).status_code == 200
    assert api.post(f"{M}/rollback").status_code == 409


def test_a_downloaded_version_answers_alike_and_holds_its_memory(api, adapt):
    adapt("a", drifted())
    data = api.get(f"{M}/versions/1/bundle").content
    assert len(Bundle.from_bytes(data).version.memory) == 2
    api.put("/v1/models/copy", content=data)
    one, other = (api.post(f"/v1/models/{n}/shift", json=document(GRAPH)) for n in ("m", "copy"))
    assert one.json() == other.json()


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "named"),
    [
        ("GET", "/v1/models/other", None, 404, "no model 'other'"),
        ("GET", "/nowhere", None, 404, "/nowhere"),
        ("POST", "/v1/models", None, 405, "Method Not Allowed"),
        ("GET", f"{M}/domains/none", None, 404, "no domain 'none'"),
        ("GET", f"{M}/domains/none?wait=nan", None, 422, "wait"),
        ("GET", f"{M}/domains?limit=0", None, 422, "limit"),
        ("GET", f"{M}/versions?after=x", None, 422, "after"),
        ("GET", f"{M}/versions/9/bundle", None, 404, "no version 9"),
        ("GET", f"{M}/versions/{10**30}/bundle", None, 422, "version"),
        ("POST", f"{M}/predict?version=9", document(GRAPH), 404, "no version 9"),
        ("POST", f"{M}/predict?verison=0", document(GRAPH), 422, "verison"),
        ("POST", f"{M}/rollback", {"version": 9}, 404, "no version 9"),
        ("POST", f"{M}/rollback", {"verison": [0.5] * 50_000}, 422, "verison"),
        ("POST", f"{M}/rollback", {"version": float("nan")}, 422, "version"),
        ("POST", f"{M}/rollback", {"\ud800": 1}, 422, ""),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_are_short_and_have_one_shape(api, method, path, body, status, named):
    reply = api.request(method, path, content=body and json.dumps(body))
    assert (reply.status_code, set(reply.json())) == (status, {"error", "code"})
    assert named in reply.json()["error"] and len(reply.content) < 400


def test_models_beyond_the_cache_are_not_loaded_again_and_again(api, storage, bundle, monkeypatch):
    api.put("/v1/models/other", content=bundle.to_bytes())
    monkeypatch.setattr(artifacts, "_CACHED", 1)
    resolver = Resolver(artifacts.Artifacts(storage, CPU))
    resolver.refresh()
    monkeypatch.setattr(storage, "get", pytest.fail)
    resolver.refresh()
    assert resolver.resolve("other", "current").predict(GRAPH).warnings == []
