import io

import numpy as np
import pandas as pd
import pytest

from regraft.graphs.formats import to_npz
from regraft.graphs.sets import chosen_graphs
from tests.graph_sets.data import DRIFTED, FEW, STREAM, fields
from tests.support import predicted

M = "/v1/models/m"
NAMES = [f"mol-{at}" for at in range(DRIFTED.num_items)]


def test_each_graph_gets_one_answer_under_its_id(api, bundle):
    assert api.get(M).json()["task"] == "graphs"
    reply = api.post(f"{M}/predict", json=fields(FEW, graph_ids=NAMES[:12])).json()
    assert (reply["graph_ids"], reply["node_ids"]) == (NAMES[:12], None)
    expected = np.exp(predicted(bundle.source, bundle.version, FEW))
    np.testing.assert_allclose(reply["probabilities"], expected, atol=1e-6)
    one = api.post(f"{M}/predict", json={"x": [[1] * 4] * 3, "edges": [[0, 1]]}).json()
    assert one["graph_ids"] == [0] and len(one["labels"]) == 1

    tensors = [
        {"name": name, "datatype": "FP32" if name == "x" else "INT64", "data": values}
        | {"shape": np.shape(values)}
        for name, values in fields(FEW).items()
    ]
    [labels, _] = api.post("/v2/models/m/infer", json={"inputs": tensors}).json()["outputs"]
    assert labels["data"] == reply["labels"]


def test_a_stream_is_adapted_to_measured_by_graph_and_checked_for_forgetting(api, worker):
    for name, graphs in (("drifted", DRIFTED), ("steady", STREAM["1-steady"])):
        api.put(f"{M}/domains/{name}", json=fields(graphs, graph_ids=NAMES))
        assert worker.work_once()
    labels = f"{M}/domains/drifted/labels"
    late = {"labels": DRIFTED.y[:100].tolist(), "graph_ids": NAMES[:100]}
    domain = api.put(labels, json=late).json()
    assert (domain["decision"], domain["graphs"], domain["measured"]["labels"]) == (
        "adapted",
        250,
        100,
    )
    assert domain["measured"]["after"] > domain["measured"]["before"] + 0.2
    assert api.put(labels, json={"labels": DRIFTED.y.tolist()}).json()["measured"]["labels"] == 250
    for wrong, message in (
        ({"labels": [0], "node_ids": [0]}, "classifies graphs; give graph_ids"),
        ({"labels": [0], "graph_ids": ["x"]}, "no such graph"),
        ({"labels": [0]}, "a list of 250, one per graph"),
    ):
        assert message in api.put(labels, json=wrong).json()["error"]
    report = api.get(f"{M}/forgetting").json()
    assert [domain["name"] for domain in report["domains"]] == ["source", "drifted", "steady"]
    assert report["measured_average_forgetting"] == pytest.approx(0, abs=1e-9)
    assert "regraft_estimated_forgetting{" in api.get("/metrics").text


def test_a_model_without_a_mask_says_so(api):
    reply = api.post(f"{M}/predict?edge_mask=true", json=fields(FEW))
    assert reply.status_code == 422 and "--objective vivace" in reply.json()["error"]


def test_the_command_fit_holds_out_a_fifth_of_the_graphs(regraft, brief, tmp_path):
    rows = [np.flatnonzero(DRIFTED.y == label)[:size] for label, size in enumerate((10, 20, 40))]
    (tmp_path / "set.npz").write_bytes(to_npz(chosen_graphs(DRIFTED, np.concatenate(rows))))
    said = " ".join(regraft("fit set.npz --out g.regraft").stdout.split())
    assert f"gin, 3 classes. Judged by {2 + 4 + 8} held-out graphs" in said


def test_the_commands_evaluate_and_predict_by_graph(regraft, tmp_path):
    (tmp_path / "set.npz").write_bytes(to_npz(DRIFTED))
    assert "set" in regraft("evaluate m.regraft set.npz").stdout
    table = pd.read_csv(io.StringIO(regraft("predict m.regraft set.npz").stdout))
    assert table["id"].tolist() == list(range(250)) and "p_house" in table
