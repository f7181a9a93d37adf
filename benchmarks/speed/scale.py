"""Whole domains and huge graphs through a real server and its worker."""

import io
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks.operations.processes import Server, until
from benchmarks.speed import huge
from benchmarks.speed.rows import Row
from benchmarks.speed.serving import whole_server
from regraft.clients.connection import in_pieces
from regraft.clients.http import Client
from regraft.graphs.formats import NPZ, to_npz
from regraft.graphs.graph import Graph
from regraft.training.fit import FitSettings, fit


@dataclass(frozen=True)
class _Run:
    predicting: float  # the slower of before and after adapting
    adapting: float
    gain: float
    gigabytes: float


def domain_rows(folder: Path, streams: Mapping[str, list[Graph]]) -> Iterator[Row]:
    """The first graph of each stream is its source."""
    with _ready_server(folder, "cpu") as server, Client(server.url) as client:
        for name, (source, *domains) in streams.items():
            client.upload(name, fit([source], FitSettings()).to_bytes())
            seconds = []
            for number, graph in enumerate(domains):
                began = time.perf_counter()
                client.submit(name, f"d{number}", graph)
                _require_done(client, name, f"d{number}")
                seconds.append(time.perf_counter() - began)
            work = f"The slowest of {len(domains)} {name} domains with auto, submitted to done"
            yield Row(work, [max(seconds)], "s", most=10)


def million_rows(folder: Path, backbone: str, device: str) -> Iterator[Row]:
    tenth, whole = (_run(folder, backbone, device, n) for n in (huge.MILLION // 10, huge.MILLION))
    what, most_adapting = f"A million nodes, {backbone}", 300 if device == "cpu" else 15
    yield Row(f"{what}: predict", [whole.predicting], "s", most=20)
    yield Row(f"{what}: adapt", [whole.adapting], "s", most=most_adapting)
    yield Row(f"{what}: accuracy gained", [100 * whole.gain], "points", least=1)
    yield Row(f"{what}: server and worker together", [whole.gigabytes], "GB", most=8)
    for name in ("predicting", "adapting", "gigabytes"):
        growth = getattr(whole, name) / getattr(tenth, name)
        yield Row(f"  {name}, from 100,000 nodes", [growth], most=12)


def _run(folder: Path, backbone: str, device: str, nodes: int) -> _Run:
    graph, model = huge.shifted(nodes), f"{backbone}-{nodes}"
    body, labels = to_npz(graph.without_labels()), graph.y
    del graph
    with (
        _ready_server(folder, device) as server,
        Client(server.url) as client,
        httpx.Client(
            base_url=f"{server.url}/v1/models/{model}", timeout=900, trust_env=False
        ) as http,
        _watching_memory(server) as sizes,
    ):

        def predict() -> tuple[float, float]:
            began = time.perf_counter()
            reply = http.post("predict", content=in_pieces(body), headers={"Accept": NPZ})
            answers = np.load(io.BytesIO(reply.raise_for_status().content))["labels"]
            return time.perf_counter() - began, float(np.mean(answers == labels))

        client.upload(model, huge.fitted(backbone).to_bytes())
        first, before = predict()
        began = time.perf_counter()
        http.put("domains/shifted", content=in_pieces(body)).raise_for_status()
        _require_done(client, model, "shifted")
        adapting = time.perf_counter() - began
        second, after = predict()
        client.remove(model)
    return _Run(max(first, second), adapting, after - before, max(sizes) / 1e9)


def _require_done(client: Client, model: str, name: str) -> None:
    if (domain := client.wait(model, name)).status != "done":
        raise RuntimeError(f"{name} failed: {domain.error}")


@contextmanager
def _ready_server(folder: Path, device: str) -> Iterator[Server]:
    with whole_server(folder, device) as server:
        until(lambda: "waiting for domains" in server.output)
        yield server


@contextmanager
def _watching_memory(server: Server) -> Iterator[list[int]]:
    parent, done = psutil.Process(server.process.pid), threading.Event()
    processes, sizes = [parent, *parent.children()], []

    def watch() -> None:
        while not done.wait(0.02):
            sizes.append(sum(process.memory_info().rss for process in processes))

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield sizes
    finally:
        done.set()
        watcher.join()
