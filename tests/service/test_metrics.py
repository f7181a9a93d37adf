"""Measured figures and forgetting go by the model's own metric."""

import numpy as np
import pytest

from regraft.models.classifier import Classifier
from regraft.tasks.metrics import RANKING_METRICS, score
from tests.support import METRICS, aimed_at, document, drifted

M = "/v1/models/m"
A, B = drifted(1, nodes=500), drifted(2, nodes=200)  # so alike that an update for B reaches A


@pytest.fixture
def metric(request, api, bundle):
    api.delete(M)
    api.put(M, content=aimed_at(bundle, request.param).to_bytes())
    return request.param


def label(api, name, labels, **more):
    return api.put(f"{M}/domains/{name}/labels", json={"labels": labels.tolist(), **more}).json()


@pytest.mark.parametrize("metric", METRICS, indirect=True)
def test_reports_score_what_was_served(api, adapt, bundle, metric):
    def served(graph, labels, version):
        reply = api.post(f"{M}/predict?version={version}", json=document(graph)).json()
        return score(metric, np.log(reply["probabilities"]), labels)

    adapt("a", A, method="none")
    adapt("b", B, method="auto")
    sample = bundle.source.sample
    cases = [(sample.graph, sample.held_out_labels), (A, A.y), (B, B.y)]
    then, now = (np.array([served(*case, version) for case in cases]) for version in (0, 1))
    label(api, "a", A.y)
    expected = {"metric": metric, "before": then[2], "after": now[2], "labels": 200}
    expected |= {"parent": 0, "version": 1}
    assert label(api, "b", B.y)["measured"] == pytest.approx(expected, abs=1e-4)

    report = api.get(f"{M}/forgetting").json()
    assert (api.get(M).json()["metric"], report["metric"], report["warnings"]) == (
        metric,
        metric,
        [],
    )
    changes = [domain["measured_forgetting"] for domain in report["domains"]]
    assert changes == pytest.approx([*(now - then)[:2], 0], abs=1e-4) and any(changes)
    assert report["measured_average_performance"] == pytest.approx(now.mean(), abs=1e-4)
    estimated = report["domains"][1]["estimated_forgetting"]
    assert estimated == pytest.approx(changes[1], rel=0.3, abs=0.03)


@pytest.mark.parametrize("metric", RANKING_METRICS, indirect=True)
def test_labels_of_one_class_give_a_ranking_no_score_and_say_why(api, adapt, metric):
    adapt("a", A, method="none")
    domain = label(api, "a", np.array([1, 1]), node_ids=[0, 1])
    unscored = {"metric": metric, "before": None, "after": None, "labels": 2}
    assert domain["measured"] == unscored | {"parent": 0, "version": 0}
    assert "needs labels of two classes" in domain["warnings"][0]
    report = api.get(f"{M}/forgetting").json()
    assert report["measured_average_performance"] is None
    assert "labels of two classes" in report["warnings"][0]

    domain = label(api, "a", np.array([0]), node_ids=[2])
    assert domain["measured"]["after"] is not None and domain["warnings"] == []
    assert api.get(f"{M}/forgetting").json()["measured_average_performance"] is not None


def test_a_forgetting_report_predicts_nothing_twice(api, adapt, monkeypatch):
    adapt("a", B)
    first = api.get(f"{M}/forgetting").json()
    monkeypatch.delattr(Classifier, "uncorrected")
    assert api.get(f"{M}/forgetting").json() == first
