"""How quickly the dashboard draws a model of 2,000 domains, and what keeping it open costs.

    .venv/bin/python -m benchmarks.dashboard

Adapting 2,000 times would take an hour, so two real outcomes are committed over and over.
"""

import tempfile
from contextlib import closing
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any
from unittest.mock import patch

import httpx
from playwright.sync_api import Browser, Request

from benchmarks.browser import chromium
from benchmarks.operations.processes import Server
from benchmarks.speed.rows import Row
from regraft.adaptation.step import Outcome, step
from regraft.graphs.csbm import drifting_stream
from regraft.memory.pool import Pool, next_arrival
from regraft.models.devices import CPU
from regraft.schemas import SOURCE, LateLabels, ModelSettings, Settings
from regraft.service.artifacts import Artifacts
from regraft.service.service import Service
from regraft.service.store.records import Actor
from regraft.service.store.storage import Storage
from regraft.service.worker.loop import Worker
from regraft.training.fit import FitSettings, fit

_DOMAINS = 2000
_ROUNDS = 5
_MILESTONES = {
    "the verdict": "document.querySelector('.headline')",
    "the charts and the table": "document.querySelector('.domains tbody tr')",
    "all domains": "!document.querySelector('main').innerText.includes('The latest')",
    "the whole heat map": "document.querySelectorAll('.heat tbody tr').length == 6",
}


def fill(store: str) -> None:
    """Every second domain makes a version, and every third has late labels."""
    stream, actor = drifting_stream(), Actor("benchmark")
    bundle, graphs = fit([stream[SOURCE]], FitSettings()), [stream["1-steady"], stream["2-drifted"]]
    outcomes = cycle([step(bundle.source, bundle.version, (), g, Settings()) for g in graphs])

    def replay(_source: object, _version: object, probes: Pool, *rest: Any) -> Outcome:
        outcome, past = next(outcomes), rest[-1]
        probe = replace(outcome.probe, arrival=next_arrival(probes))
        report = outcome.report.model_copy(update={"name": past.name})
        return replace(outcome, probe=probe, report=report)

    with closing(Storage(store)) as storage, patch("regraft.service.worker.adapting.step", replay):
        service = Service(artifacts := Artifacts(storage, CPU))
        worker = Worker(artifacts, lease_seconds=30, most_attempts=1, blob_grace_seconds=0)
        service.models.register("m", bundle.to_bytes(), actor)
        # A replayed step would learn nothing, so the labels would be sampled anew for each domain.
        service.models.change("m", ModelSettings(learn_from_labels=False), actor)
        for at, graph in zip(range(_DOMAINS), cycle(graphs)):
            service.domains.submit("m", f"d{at}", graph, Settings(), actor)
            worker.work_once()
            if at % 3 == 0 and graph.y is not None:
                service.domains.add_labels(
                    "m", f"d{at}", LateLabels(labels=graph.y.tolist()), actor
                )


def visit(browser: Browser, url: str) -> dict[str, float]:
    """Seconds from the start of navigation, with an empty browser cache."""
    with browser.new_page() as page:
        page.goto(f"{url}/#/models/m", wait_until="commit")
        return {
            name: page.wait_for_function(
                f"() => ({met}) && performance.now()", polling=20
            ).json_value()
            / 1000
            for name, met in _MILESTONES.items()
        }


def upkeep(browser: Browser, url: str) -> list[Row]:
    requests: list[Request] = []
    with browser.new_page() as page:
        page.goto(f"{url}/#/models/m")
        for met in _MILESTONES.values():
            page.wait_for_function(f"() => {met}")
        page.on("requestfinished", lambda request: requests.append(request))
        page.wait_for_timeout(2000 * (_ROUNDS + 1))
        polls = requests.copy()
        requests.clear()
        labels = {"node_ids": [0], "labels": [0]}
        httpx.put(f"{url}/v1/models/m/domains/d1/labels", json=labels, trust_env=False)
        page.wait_for_timeout(4000)
        follow_up = [request for request in requests if "/v1/status" not in request.url]
        return [
            Row("A poll", [_milliseconds(poll) for poll in polls], "ms"),
            Row("Its reply", [_kilobytes(poll) for poll in polls], "kB"),
            Row("After a label on an old domain", [sum(map(_milliseconds, follow_up))], "ms"),
            Row(f"Those {len(follow_up)} replies", [sum(map(_kilobytes, follow_up))], "kB"),
        ]


def _milliseconds(request: Request) -> float:
    return request.timing["responseEnd"]


def _kilobytes(request: Request) -> float:
    return request.sizes()["responseBodySize"] / 1000


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        fill(store := f"sqlite:///{folder}/store.db")
        with Server(Path(folder) / "server.log", {}, f"--store={store}") as server, chromium() as b:
            first, *later = (visit(b, server.url) for _ in range(_ROUNDS + 1))
            for name, seconds in first.items():
                beside = f"{seconds:.2f} s on a server that has just started"
                print(Row(f"Until {name}", [v[name] for v in later], "s", beside=beside))
            print(*upkeep(b, server.url), sep="\n")


if __name__ == "__main__":
    main()
