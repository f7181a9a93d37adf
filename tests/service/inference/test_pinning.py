"""A prediction names the domain whose correction it got, and a request can choose one."""

import io
from dataclasses import replace

import numpy as np
import pytest

from regraft.corrections.profiles import Profile
from regraft.graphs.formats import NPZ
from regraft.service.inference.resolver import Resolver
from tests.service.late import M, gauge
from tests.support import WORLD, correction_of, document, steady, with_corrections

FAR = [steady(n, nodes=60, means=WORLD.translated(1.5, towards=n).means) for n in (0, 1)]
SMALL, LARGE = steady(nodes=5), steady(nodes=600)


@pytest.fixture
def corrections(bundle):
    """The first favours class 0, and the second class 1."""
    biases = ((40, 0, 0), (0, 40, 0))
    return [correction_of(bundle.source, *pair) for pair in zip(FAR, biases, strict=True)]


@pytest.fixture
def corrected(api, bundle, corrections):
    profiles = tuple(
        Profile(name, one.signature, 60, one)
        for name, one in zip(("zeros", "ones"), corrections, strict=True)
    )
    version = replace(bundle.version, profiles=profiles)
    api.post(f"{M}/versions", content=replace(bundle, version=version).to_bytes())


def ask(api, graph, **query):
    return api.post(f"{M}/predict", json=document(graph), params=query)


def told(api, graph, **query):
    reply = ask(api, graph, **query).json()
    return reply["domain"], set(reply["labels"])


def test_a_pin_holds_whatever_the_requests_size_and_requests_are_counted(api, corrected):
    assert (told(api, SMALL), told(api, FAR[0])) == (("ones", {1}), ("zeros", {0}))
    for graph in (SMALL, LARGE):
        assert told(api, graph, domain="zeros") == ("zeros", {0})
        fitted = ask(api, graph, version=0).json()
        assert ask(api, graph, domain="source").json() == fitted | {"version": 1}
        assert fitted["domain"] is None
    api.post("/v1/models/made-up/predict", json=document(SMALL))
    series = 'predictions_total{{corrected="{}",model="m"}}'
    assert [gauge(api, series.format(value)) for value in ("true", "false")] == [4, 4]
    assert "made-up" not in api.get("/metrics").text


def test_each_graph_of_a_batch_is_told_its_own_domain_or_the_pinned_one(worker, corrected):
    def domains(pin):
        predictor = Resolver(worker.artifacts).resolve("m", "current", pin)
        answers = predictor.predict_together([SMALL, FAR[0]])
        return [(answer.domain, set(answer.log_p.argmax(axis=1))) for answer in answers]

    assert domains(None) == [("ones", {1}), ("zeros", {0})]
    assert domains("zeros") == [("zeros", {0})] * 2


def test_an_archive_and_the_inference_protocol_carry_it_too(api, corrected):
    def archive(query):
        reply = api.post(f"{M}/predict{query}", json=document(SMALL), headers={"Accept": NPZ})
        return np.load(io.BytesIO(reply.content))

    def infer(**parameters):
        inputs = [
            {"name": name, "shape": np.shape(data), "datatype": "FP32", "data": data}
            for name, data in document(SMALL).items()
        ]
        return api.post("/v2/models/m/infer", json={"inputs": inputs, "parameters": parameters})

    assert archive("")["domain"] == "ones" and "domain" not in archive("?domain=source")
    assert infer().json()["parameters"] == {"domain": "ones"}
    assert infer(domain="zeros").json()["outputs"][0]["data"] == [0] * 5
    assert "parameters" not in infer(domain="source").json()
    assert [infer(domain=name).status_code for name in ("other", "", 7)] == [404, 422, 422]


def test_a_domain_that_made_no_version_is_answered_as_in_its_turn(api, adapt, corrected):
    adapt("like-zeros", FAR[0], method="none")
    adapt("like-source", steady(nodes=200), method="none")
    api.put(f"{M}/domains/waiting", json=document(SMALL))
    api.post(f"{M}/domains/like-zeros/rerun")
    assert told(api, SMALL, domain="like-zeros") == ("zeros", {0})
    assert told(api, SMALL, domain="like-source") == told(api, SMALL, domain="source")
    for query, words in (
        ({"domain": "other"}, "has no domain 'other'; version 1 answers as zeros, ones, source"),
        ({"domain": "waiting"}, "its status is queued"),
        ({"domain": "like-zeros", "version": 0}, "is not in this version"),
    ):
        reply = ask(api, SMALL, **query)
        assert reply.status_code == 404 and words in reply.json()["error"]


def test_a_released_versions_corrections_go_by_number(api, bundle, corrections):
    api.post(f"{M}/versions", content=with_corrections(bundle, *corrections).to_bytes())
    assert (told(api, FAR[1]), told(api, SMALL, domain="#1")) == (("#2", {1}), ("#1", {0}))
    assert "%231" in api.post(f"{M}/predict?domain=#1", json=document(SMALL)).json()["error"]
