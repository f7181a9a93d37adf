"""Helpers for the tests of late labels and reruns."""

from dataclasses import replace

from tests.support import CLASSES, steady

M = "/v1/models/m"


def turned(seed=0, nodes=120):
    """Like the source, but its classes have traded their meaning. Only labels can tell."""
    graph = steady(seed, nodes=nodes)
    return replace(graph, y=(graph.y + 1) % CLASSES)


def label(api, name, labels, **more):
    body = {"labels": list(map(int, labels)), **more}
    return api.put(f"{M}/domains/{name}/labels", json=body).raise_for_status().json()


def described(api, name):
    return api.get(f"{M}/domains/{name}").json()


def rerun(api, worker, name):
    assert api.post(f"{M}/domains/{name}/rerun").status_code == 202
    assert worker.work_once()
    return described(api, name)


def listed(api, part, field="name", **query):
    return [item[field] for item in api.get(f"{M}/{part}", params=query).json()["items"]]


def learnt_from(api):
    """Of the newest version."""
    return listed(api, "versions", "learnt_from")[-1]


def status_of(api):
    return api.get("/v1/status").json()["items"][0]


def found(api):
    return [(finding["level"], finding["kind"]) for finding in status_of(api)["findings"]]


def gauge(api, series):
    lines = api.get("/metrics").text.splitlines()
    [value] = (line.split()[-1] for line in lines if line.startswith(f"regraft_{series} "))
    return float(value)
