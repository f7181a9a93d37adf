import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from regraft.graphs.formats import to_npz
from regraft.schemas import PageRequest
from tests.support import document, drifted, npz, steady

M = "/v1/models/m"
GRAPH = drifted(nodes=60)
GOOD = document(GRAPH)


def accuracy(api, graph, version):
    labels = api.post(f"{M}/predict?version={version}", json=document(graph)).json()["labels"]
    return (np.array(labels) == graph.y).mean()


def test_a_domain_goes_from_queued_to_adapted(api, worker):
    queued = api.put(f"{M}/domains/a", json=document(drifted()))
    assert (queued.status_code, queued.json()["status"]) == (202, "queued")
    assert api.get(f"{M}/domains/a?wait=0.05").json()["status"] == "queued"
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(api.get, f"{M}/domains/a?wait=120")
        worker.work_once()
    done = waiting.result().json()
    expected = {
        "status": "done",
        "decision": "adapted",
        "version": 1,
        "parent": 0,
        "method": "auto",
    }
    assert expected.items() <= done.items()
    assert done["shift"]["shifted"] and done["measured"] is None and done["seconds"] > 0
    assert accuracy(api, drifted(), 1) > accuracy(api, drifted(), 0) + 0.05


def test_a_stopping_server_answers_those_who_wait(api):
    api.put(f"{M}/domains/a", json=GOOD)
    api.app.state.stopping = True
    assert api.get(f"{M}/domains/a?wait=3600").json()["status"] == "queued"


def test_a_kept_domain_makes_no_version(api, adapt):
    domain = adapt("a", GRAPH, method="none")
    assert (domain["decision"], domain["version"], domain["parent"]) == ("kept", 0, 0)
    assert len(api.get(f"{M}/versions").json()["items"]) == 1


def test_the_same_domain_again_is_no_new_work_and_another_is_a_conflict(api, worker):
    path = f"{M}/domains/a?method=none"
    api.put(path, json=GOOD)
    relisted = replace(GRAPH, edge_index=GRAPH.edge_index[::-1], y=GRAPH.y[::-1])
    assert api.put(path, content=to_npz(relisted)).status_code == 200
    assert worker.work_once()
    again = api.put(path, json=GOOD)
    assert (again.status_code, again.json()["status"], worker.work_once()) == (200, "done", False)
    assert api.put(path, json=document(steady(nodes=60))).status_code == 409
    assert api.put(f"{path}&gate=off", json=GOOD).status_code == 409


BAD_GRAPHS = {
    "x: nodes have 2 features, but the model takes 16": {"x": [[1, 2]], "edge_index": []},
    "edge_index[1][0] is 60": GOOD | {"edge_index": [[0], [60]]},
    "x[0][0] is missing": {"x": [[float("nan")] * 16], "edge_index": []},
    "x[0][0] is 1e+39, too large for float32": {"x": [[1e39] * 16], "edge_index": []},
    "x: the graph is empty": {"x": [], "edge_index": []},
    "two weights": GOOD | {"edge_index": [[0, 1], [1, 0]], "edge_weight": [1, 2]},
    "cut short": to_npz(GRAPH)[:-100],
}


@pytest.mark.parametrize("cause", BAD_GRAPHS)
def test_a_bad_graph_is_refused_everywhere_and_changes_nothing(api, blob_files, cause):
    body, blobs = BAD_GRAPHS[cause], blob_files()
    content = body if isinstance(body, bytes) else json.dumps(body)
    for method, route in (("POST", "predict"), ("POST", "shift"), ("PUT", "domains/a")):
        reply = api.request(method, f"{M}/{route}", content=content)
        assert (reply.status_code, reply.json()["code"]) == (422, "invalid_graph")
        assert cause in reply.json()["error"]
    assert api.get(f"{M}/domains").json()["items"] == []
    assert blob_files() == blobs


@pytest.mark.parametrize(
    ("target", "named"),
    [
        ("source", "stands for the source"),
        ("-a", "domain name"),
        ("a?method=magic", "method: 'magic'"),
        ("a?gate=maybe", "gate"),
        ("a?class_mix=0.5,0.5", "class_mix: expected unknown, source, or 3 shares"),
        ("a?class_mix=0.5,0.5,0.5", "class_mix"),
        ("a?class_mix=nan,0.5,0.5", "class_mix"),
        ("a?class_mix=1.5,-0.5,0", "class_mix"),
        ("a?metod=tent", "metod"),
    ],
)
def test_bad_names_and_settings_are_refused(api, target, named):
    reply = api.put(f"{M}/domains/{target}", json=GOOD)
    assert reply.status_code == 422 and named in reply.json()["error"]


def test_the_plus_signs_of_gconda_plus_plus_need_no_escaping(api):
    assert api.put(f"{M}/domains/a?method=gconda++", json=GOOD).json()["method"] == "gconda++"


def test_a_method_that_the_model_cannot_run_is_refused_at_once(api, private_bundle):
    api.put("/v1/models/private", content=private_bundle.to_bytes())
    reply = api.put("/v1/models/private/domains/a", params={"method": "gconda++"}, json=GOOD)
    assert reply.status_code == 422 and "sample of the source" in reply.json()["error"]


def test_a_warning_about_the_graph_reaches_the_reports(api, worker):
    body = npz(**GOOD, edge_attr=[1])
    assert "edge_attr" in api.post(f"{M}/predict", content=body).json()["warnings"][0]
    api.put(f"{M}/domains/a?method=none", content=body)
    worker.work_once()
    assert "edge_attr" in api.get(f"{M}/domains/a").json()["shift"]["warnings"][0]


@pytest.mark.parametrize(("order", "expected"), [("asc", "cabde"), ("desc", "edbac")])
def test_lists_come_in_pages_in_order_of_arrival(api, order, expected):
    for name in "cabde":
        api.put(f"{M}/domains/{name}", json=GOOD)
    pages, query = [], PageRequest(limit=2, order=order).model_dump(exclude_none=True)
    while not pages or query["after"]:
        page = api.get(f"{M}/domains", params=query).json()
        pages.append("".join(domain["name"] for domain in page["items"]))
        query["after"] = page["next"]
    assert pages == [expected[:2], expected[2:4], expected[4:]]


def label(api, name="a", **body):
    return api.put(f"{M}/domains/{name}/labels", json=body)


def test_labels_may_come_before_the_domain_has_ended(api, worker):
    api.put(f"{M}/domains/a?method=gcal&gate=off", json=GOOD)
    assert label(api, labels=GRAPH.y.tolist()).json()["measured"] is None
    worker.work_once()
    assert api.get(f"{M}/domains/a").json()["measured"] == {
        "metric": "accuracy",
        "before": accuracy(api, GRAPH, 0),
        "after": accuracy(api, GRAPH, 1),
        "labels": 60,
        "parent": 0,
        "version": 1,
    }


def test_labels_merge_by_node_and_can_be_retracted(api, worker):
    named = GOOD | {"node_ids": list(range(100, 160))}
    api.put(f"{M}/domains/a?method=none", json=named)
    worker.work_once()
    served = api.post(f"{M}/predict", json=named).json()["labels"]
    label(api, node_ids=[101, "105"], labels=[served[1], (served[5] + 1) % 3])
    merged = label(api, node_ids=[107], labels=[served[7]]).json()["measured"]
    assert (merged["labels"], merged["after"]) == (3, 2 / 3)
    assert label(api, node_ids=[105], labels=[-1]).json()["measured"]["after"] == 1
    assert label(api, labels=[-1] * 60).json()["measured"] is None


def test_labels_sent_at_once_all_arrive_and_leave_no_litter(api, adapt, blob_files):
    adapt("a", GRAPH, method="none")
    blobs = blob_files()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda node: label(api, node_ids=[node], labels=[0]), range(24)))
    assert api.get(f"{M}/domains/a").json()["measured"]["labels"] == 24
    assert blob_files() == blobs


def test_selected_labels_are_reported_apart_and_are_no_evidence(api, adapt):
    adapt("a", GRAPH)
    domain = label(api, node_ids=[0, 1], labels=[0, 0], sampling="selected").json()
    assert (domain["measured"], domain["measured_selected"]["labels"]) == (None, 2)
    assert api.get(f"{M}/forgetting").json()["measured_average_performance"] is None


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"labels": [0, 1]}, "labels: expected a list of 60"),
        ({"labels": [3], "node_ids": [0]}, "labels[0] is 3"),
        ({"labels": ["cat"], "node_ids": [0]}, "labels[0] is 'cat'"),
        ({"labels": [0, 0], "node_ids": [1, 60]}, "node_ids[1] is 60"),
        ({"labels": [0, 1], "node_ids": [1, "1"]}, "more than once"),
        ({"labels": [0], "node_ids": [1, 2]}, "labels: expected a list of 2"),
        ({"labels": [0], "node_ids": [1], "sampling": "all"}, "sampling"),
        ({}, "labels"),
    ],
)
def test_bad_labels_are_refused_whole(api, adapt, body, named):
    adapt("a", GRAPH, method="none")
    reply = label(api, **body)
    assert reply.status_code == 422 and named in reply.json()["error"]
    assert api.get(f"{M}/domains/a").json()["measured"] is None


def test_forgetting_is_estimated_at_first_and_measured_once_labels_come(api, adapt):
    a, b = steady(), drifted()
    adapt("a", a, method="none")
    adapt("b", b, method="gconda")
    early = api.get(f"{M}/forgetting").json()
    assert [domain["name"] for domain in early["domains"]] == ["source", "a", "b"]
    assert early["measured_average_forgetting"] is None and early["warnings"]

    label(api, "a", labels=a.y.tolist())
    label(api, "b", labels=b.y.tolist())
    report = api.get(f"{M}/forgetting").json()
    source, on_a, on_b = report["domains"]
    loss = accuracy(api, a, 1) - accuracy(api, a, 0)
    assert on_a["measured_forgetting"] == pytest.approx(loss) and loss != 0
    assert on_a["estimated_forgetting"] == pytest.approx(loss, abs=0.03)
    assert (on_b["agreement"], on_b["measured_forgetting"]) == (1, 0)
    mean = (source["measured_forgetting"] + loss) / 2
    assert report["measured_average_forgetting"] == pytest.approx(mean)
    assert report["estimated_average_forgetting"] == early["estimated_average_forgetting"]


def test_forgetting_and_probes_follow_the_current_versions_ancestry(api, adapt, worker):
    adapt("kept", GRAPH, method="none")
    adapt("undone", GRAPH)
    adapt("also-undone", GRAPH, method="none")
    api.post(f"{M}/rollback")
    adapt("later", GRAPH)
    names = [domain["name"] for domain in api.get(f"{M}/forgetting").json()["domains"]]
    assert names == ["source", "kept", "later"]
    assert len(worker.store.read("m").version(2).probe_blobs) == 2


def test_a_domain_kept_at_an_older_version_comes_before_that_versions_child(api, adapt):
    adapt("first", GRAPH)
    api.post(f"{M}/rollback")
    adapt("second", GRAPH, method="none")
    api.post(f"{M}/rollback", json={"version": 1})
    names = [domain["name"] for domain in api.get(f"{M}/forgetting").json()["domains"]]
    assert names == ["source", "second", "first"]


def test_without_a_sample_the_source_is_null_with_a_warning(api, private_bundle):
    api.put("/v1/models/private", content=private_bundle.to_bytes())
    report = api.get("/v1/models/private/forgetting").json()
    assert report["domains"][0]["agreement"] is None
    assert report["estimated_average_forgetting"] is None
    assert "no sample" in report["warnings"][0]
