"""The routes of explain and embed. What they say is tested through the Python API."""

import io
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.richer import generated
from regraft.api.model import Model
from regraft.limits import Limits
from regraft.models.devices import CPU
from regraft.training.fit import FitSettings, fit
from tests.support import correction_of, document, steady, with_corrections

M = "/v1/models/m"
GRAPH = steady(nodes=60)
IDS = [f"a b&{at}" for at in range(60)]
NAMED = document(GRAPH) | {"node_ids": IDS}


def tensor(name, values):
    kind = {"f": "FP32", "i": "INT64", "b": "BOOL"}[values.dtype.kind]
    return {"name": name, "shape": values.shape, "datatype": kind, "data": values.ravel().tolist()}


def test_a_sent_graph_and_a_stored_one_are_explained_as_in_python(api, bundle, worker):
    expected = Model(bundle, CPU).explain(NAMED, IDS[3], top=2).model_dump(mode="json")
    query, stored = {"node": IDS[3], "top": 2}, f"{M}/domains/june"
    assert api.post(f"{M}/explain", params=query, json=NAMED).json() == expected
    api.put(stored, json=NAMED, params={"method": "tent", "gate": "off"})
    assert api.post(f"{stored}/explain", params=query).json() == expected
    assert worker.work_once()
    assert api.post(f"{stored}/explain", params=query).json()["version"] == 1
    assert api.post(f"{stored}/explain", params=query | {"version": 0}).json() == expected
    api.delete(stored)
    refusal = api.post(f"{stored}/explain", params=query)
    assert refusal.status_code == 409 and "cannot be explained" in refusal.json()["error"]


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("explain", 422, "query.node: Field required"),
        ("explain?node=3", 422, "there is no node '3'; the ids start with 'a b&0'"),
        ("explain?node=3&top=51", 422, "query.top"),
        ("explain?node=3&domain=june", 404, "no domain 'june'"),
        ("domains/june/explain?node=3", 404, "june"),
        ("embed?version=7", 404, "7"),
        ("embed?node=3", 422, "query.node"),
    ],
)
def test_a_bad_request_names_its_cause(api, path, status, cause):
    reply = api.post(f"{M}/{path}", json=NAMED)
    assert reply.status_code == status and cause in reply.json()["error"]


def test_a_correction_is_chosen_and_pinned_as_in_a_prediction(api, bundle):
    correction = correction_of(bundle.source, GRAPH, bias=(9, 0, 0))
    api.put("/v1/models/c", content=with_corrections(bundle, correction).to_bytes())
    for domain, applied in (("%231", "#1"), ("source", None)):
        predicted, explained, embedded = (
            api.post(f"/v1/models/c/{path}domain={domain}", json=document(GRAPH)).json()
            for path in ("predict?", "explain?node=3&top=1&", "embed?")
        )
        assert explained["probability"] == pytest.approx(max(predicted["probabilities"][3]))
        assert predicted["domain"] == explained["domain"] == embedded["domain"] == applied


def test_embeddings_come_as_json_as_npz_and_by_the_inference_protocol(api, bundle):
    expected = Model(bundle, CPU).embed(GRAPH).embeddings
    reply = api.post(f"{M}/embed", json=NAMED).json()
    assert reply["node_ids"] == IDS and np.allclose(reply["embeddings"], expected, atol=1e-6)
    packed = api.post(f"{M}/embed", json=NAMED, headers={"Accept": "application/x-npz"})
    with np.load(io.BytesIO(packed.content)) as arrays:
        assert np.array_equal(arrays["embeddings"], np.float32(reply["embeddings"]))
        assert arrays["node_ids"].tolist() == IDS
    inputs = [tensor("x", GRAPH.x), tensor("edge_index", GRAPH.edge_index)]
    asked = {"inputs": inputs, "outputs": [{"name": "embeddings"}, {"name": "labels"}]}
    vectors, labels = api.post("/v2/models/m/infer", json=asked).json()["outputs"]
    assert np.reshape(vectors["data"], vectors["shape"]).tolist() == reply["embeddings"]
    assert labels["shape"] == [60]


def test_their_memory_is_claimed_beyond_a_predictions(api, serve):
    graph = document(steady(nodes=1500))
    with serve(limits=Limits(memory=12 * 2**20)) as small:
        paths = ("predict", "embed", "explain?node=0")
        assert [small.post(f"{M}/{p}", json=graph).status_code for p in paths] == [200, 413, 413]


def test_the_protocol_takes_a_richer_graph_with_types_by_position(api, monkeypatch):
    monkeypatch.setattr("regraft.training.fit.MOST_EPOCHS", 5)
    graph = replace(generated.payments(60, 0), edge_type=np.arange(240) % 2)
    graph = replace(graph, x=np.nan_to_num(graph.x), edge_type_names=("card", "transfer"))
    api.put("/v1/models/p", content=fit([graph], FitSettings(memory="kcenter")).to_bytes())
    fields = {name: getattr(graph, name) for name in ("edge_attr", "edge_type", "node_type")}
    fields["predict_mask"] = graph.node_type == 0
    listed = [one["name"] for one in api.get("/v2/models/p").json()["inputs"]]
    assert set(fields) <= set(listed)
    inputs = [tensor("x", graph.x), tensor("edge_index", graph.edge_index)]
    inputs += [tensor(name, values.reshape(-1, 1)) for name, values in fields.items()]
    reply = api.post("/v2/models/p/infer", json={"inputs": inputs}).json()
    named = {"edge_type": (1 - graph.edge_type).tolist(), "edge_type_names": ["transfer", "card"]}
    sent = document(graph) | {name: values.tolist() for name, values in fields.items()} | named
    expected = api.post("/v1/models/p/predict", json=sent).json()["probabilities"]
    assert reply["outputs"][1]["data"] == pytest.approx(np.ravel(expected), abs=1e-6)
