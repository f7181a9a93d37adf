"""A small model's life, which leaves every kind of record in a store.

When a format rises, keep today's fixtures and add the new ones:

    python -m tests.stored.history tests/stored/fixtures/NAME
"""

import json
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from regraft.graphs.csbm import BlockModel
from regraft.training.fit import FitSettings, fit
from tests.stored.procedure import STORES, Site
from tests.support import document

M, TAUGHT = "/v1/models/m", "/v1/models/taught"
_WORLD = replace(BlockModel.random(np.random.default_rng(1), classes=2, features=3), degree=3)
_READS = ("", "/versions", "/aliases", "/domains", "/events")


def _graph(seed, nodes=40, drift=0.0):
    world = replace(_WORLD.translated(drift), nodes=nodes)
    return world.sample(np.random.default_rng(seed))


def small_bundle(seed=0):
    return fit([_graph(seed, nodes=80)], FitSettings()).to_bytes()


def live(api, worker, bundle, retrained):
    """Leaves one domain running under a lease that has run out, and another queued."""

    def call(method, route, **request):
        api.request(method, M + route, **request).raise_for_status()

    def send(name, method, **changes):
        graph = _graph(len(name), **changes)
        call("PUT", f"/domains/{name}?method={method}&gate=off", json=document(graph))
        return graph

    _teach(api, worker, bundle)
    call("PUT", "", content=bundle)
    labelled = send("corrected", "auto", drift=0.8)
    send("trained", "gcal"), send("kept", "none"), send("erased", "none"), send("dropped", "none")
    call("DELETE", "/domains/dropped")
    while worker.work_once():
        pass
    call("PUT", "/domains/corrected/labels", json={"labels": labelled.y.tolist()})
    call("DELETE", "/domains/erased")
    call("PUT", "/aliases/stable", json={"version": 1, "note": "geprüft"})
    call("PATCH", "", json={"publish": "manual", "retention": {"versions": 9}})
    call("POST", "/versions", content=retrained)
    send("running", "tent"), send("queued", "none")
    worker.store.claim(lease_seconds=-1)


def _teach(api, worker, bundle):
    """A second model, which learns from late labels in a rerun."""
    graph, path = _graph(1, drift=0.8), f"{TAUGHT}/domains/labelled"
    api.put(TAUGHT, content=bundle).raise_for_status()
    api.put(path, json=document(graph)).raise_for_status()
    worker.work_once()
    api.put(f"{path}/labels", json={"labels": graph.y.tolist()}).raise_for_status()
    api.post(f"{path}/rerun").raise_for_status()
    worker.work_once()


def witness(api, graph, model=M):
    """What users can see of the model."""
    seen = {route: api.get(model + route).json() for route in _READS}
    for version in seen["/versions"]["items"]:
        route = f"/predict?version={version['version']}"
        seen[route] = api.post(model + route, json=graph).json()
    return seen


def sample_graph():
    return document(_graph(len("corrected"), drift=0.8))


def _write_fixtures(out):
    out.mkdir(parents=True)
    bundles, graph = (small_bundle(), small_bundle(seed=1)), sample_graph()
    for kind in STORES:
        with tempfile.TemporaryDirectory() as scratch:
            site, backup = Site(kind, Path(scratch) / "site"), Path(scratch) / "backup"
            with site.running() as (api, worker):
                live(api, worker, *bundles)
                site.back_up(backup)
                seen = witness(api, graph)
                then = {"graph": graph, "seen": seen, "taught": witness(api, graph, TAUGHT)}
                (backup / "seen.json").write_text(json.dumps(then))
                (out / "adapted.regraft").write_bytes(api.get(f"{M}/versions/2/bundle").content)
            shutil.make_archive(out / kind.lower(), "xztar", backup, owner="root", group="root")
    (out / "adapted.json").write_text(json.dumps({"graph": graph, **seen["/predict?version=2"]}))


if __name__ == "__main__":
    _write_fixtures(Path(sys.argv[1]))
