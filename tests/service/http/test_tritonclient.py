"""The stock client against a real server that has API keys."""

from contextlib import closing

import httpx
import ml_dtypes
import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.live import ADMIN_KEY, PREDICT_KEY, live_server
from tests.support import CLASSES, FEATURES, document, drifted, npz, steady

GRAPH = steady(nodes=40)
ARRAYS = {"x": GRAPH.x, "edge_index": GRAPH.edge_index}


@pytest.fixture(scope="module")
def v1(bundle, tmp_path_factory):
    """The model ``m`` at version 1, with the alias ``fitted`` for version 0."""
    admin = {"Authorization": f"Bearer {ADMIN_KEY}"}
    with (
        live_server(tmp_path_factory.mktemp("server")) as (url, worker),
        httpx.Client(base_url=f"{url}/v1/models", headers=admin, trust_env=False) as api,
    ):
        api.put("m", content=bundle.to_bytes())
        api.put("m/domains/a?method=tent&gate=off", json=document(drifted(nodes=200)))
        api.put("m/aliases/fitted", json={"version": 0})
        worker.work_once()
        yield api


@pytest.fixture
def client(v1):
    with closing(triton.InferenceServerClient(v1.base_url.netloc.decode())) as opened:
        yield opened


def key():
    """A new dictionary each time, since tritonclient leaves its own headers in it."""
    return {"Authorization": f"Bearer {PREDICT_KEY}"}


def inputs(arrays, binary=True):
    return [
        triton.InferInput(name, a.shape, np_to_triton_dtype(a.dtype)).set_data_from_numpy(
            a, binary_data=binary is True or name == binary
        )
        for name, a in arrays.items()
    ]


def assert_as_predict(v1, result, arrays, version="current"):
    expected = v1.post("m/predict", params={"version": version}, content=npz(**arrays)).json()
    assert result.get_response()["model_version"] == str(expected["version"])
    assert result.as_numpy("labels").tolist() == expected["labels"]
    assert np.array_equal(result.as_numpy("probabilities"), np.float32(expected["probabilities"]))


def test_health_needs_no_key_and_the_rest_does(client):
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("m", headers=key()) and not client.is_model_ready("m")
    assert client.is_model_ready("m", "fitted", key()) and not client.is_model_ready(
        "m", "2", key()
    )
    assert not client.is_model_ready("other", headers=key())
    for call in (client.get_server_metadata, lambda: client.infer("m", inputs(ARRAYS))):
        with pytest.raises(InferenceServerException, match=r"\[401\] a valid API key"):
            call()


def test_metadata_describes_the_tensors(client):
    assert "binary_tensor_data" in client.get_server_metadata(key())["extensions"]
    assert client.get_model_metadata("m", headers=key()) == {
        "name": "m",
        "versions": ["0", "1"],
        "platform": "regraft",
        "inputs": [
            {"name": "x", "datatype": "FP32", "shape": [-1, FEATURES]},
            {"name": "edge_index", "datatype": "INT64", "shape": [2, -1]},
            {"name": "edge_weight", "datatype": "FP32", "shape": [-1]},
        ],
        "outputs": [
            {"name": "labels", "datatype": "INT64", "shape": [-1]},
            {"name": "probabilities", "datatype": "FP32", "shape": [-1, CLASSES]},
        ],
    }
    assert client.get_model_metadata("m", "fitted", key())["versions"] == ["0"]
    config = client.get_model_config("m", "1", key())
    assert [tensor["optional"] for tensor in config["input"]] == [False, False, True]
    assert config["output"][0] == {"name": "labels", "data_type": "TYPE_INT64", "dims": [-1]}


@pytest.mark.parametrize("binary", [True, False, "edge_index"])
@pytest.mark.parametrize("graph", [GRAPH, GRAPH.without_edges(), steady(nodes=1), steady()])
def test_answers_are_those_of_predict(client, v1, graph, binary):
    weights = graph.edge_index.sum(axis=0).astype(np.float32) % 5
    arrays = {"edge_weight": weights, "edge_index": graph.edge_index, "x": graph.x}
    assert_as_predict(v1, client.infer("m", inputs(arrays, binary), headers=key()), arrays)


def test_a_version_is_a_number_or_an_alias(client, v1):
    results = {v: client.infer("m", inputs(ARRAYS), v, headers=key()) for v in ("0", "1", "fitted")}
    for version, result in results.items():
        assert_as_predict(v1, result, ARRAYS, version)
    assert not np.array_equal(*(results[v].as_numpy("probabilities") for v in "01"))


@pytest.mark.parametrize("dtype", [*"?bhilBHILefd", ml_dtypes.bfloat16])
def test_every_numeric_datatype_is_read(client, v1, dtype):
    values = np.abs(GRAPH.x) if np.dtype(dtype).kind == "u" else GRAPH.x
    x = (values > 0 if dtype == "?" else 3 * values).astype(dtype)
    edges = GRAPH.edge_index.astype(int if dtype == "?" else dtype)
    result = client.infer("m", inputs({"x": x, "edge_index": edges}), headers=key())
    assert_as_predict(v1, result, ARRAYS | {"x": x.astype(np.float32)})


def test_outputs_come_as_asked_with_the_requests_id(client, v1):
    wanted = [triton.InferRequestedOutput("probabilities", False)]
    alone = client.infer("m", inputs(ARRAYS), outputs=wanted, request_id="é 7", headers=key())
    assert alone.get_response()["id"] == "é 7" and alone.as_numpy("labels") is None
    wanted.append(triton.InferRequestedOutput("labels"))
    mixed = client.infer("m", inputs(ARRAYS), outputs=wanted, priority=1, timeout=9, headers=key())
    assert_as_predict(v1, mixed, ARRAYS)
    found = [(output["name"], "data" in output) for output in mixed.get_response()["outputs"]]
    assert found == [("probabilities", True), ("labels", False)]


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
@pytest.mark.parametrize("nodes", [40, 6000])
def test_requests_may_be_compressed(client, v1, algorithm, nodes):
    graph = steady(nodes=nodes)
    arrays = {"x": graph.x, "edge_index": graph.edge_index}
    options = {f"{side}_compression_algorithm": algorithm for side in ("request", "response")}
    assert_as_predict(v1, client.infer("m", inputs(arrays), headers=key(), **options), arrays)


def test_a_refusal_reaches_the_caller_in_our_words(client):
    top_two = [triton.InferRequestedOutput("probabilities", class_count=2)]
    narrow, text = ARRAYS | {"x": GRAPH.x[:, :2]}, ARRAYS | {"x": GRAPH.x.astype(bytes)}
    shared = [triton.InferInput("x", [1, FEATURES], "FP32").set_shared_memory("region", 64)]
    for cause, call in {
        "no model 'other'": lambda: client.infer("other", inputs(ARRAYS), headers=key()),
        "no alias 'next'": lambda: client.get_model_metadata("m", "next", key()),
        "nodes have 2 features": lambda: client.infer("m", inputs(narrow), headers=key()),
        "datatype: Input should be 'FP32'": lambda: client.infer("m", inputs(text), headers=key()),
        "class_count is not": lambda: client.infer("m", inputs(ARRAYS), "", top_two, headers=key()),
        "shared memory is not": lambda: client.infer("m", shared, headers=key()),
        "/v2/repository/index': Not Found": lambda: client.get_model_repository_index(key()),
    }.items():
        with pytest.raises(InferenceServerException, match=rf"^\[4..\] .*{cause}"):
            call()
