"""Accuracy, safety and cost on real graphs, through a running server with default settings.

    .venv/bin/python -m benchmarks.end_to_end [--from DIR]

Exits with 1 if a target is missed.
"""

import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from statistics import fmean

import click
import numpy as np
import psutil

from benchmarks.command import exit_by_targets
from benchmarks.operations.processes import REGRAFT
from benchmarks.speed.serving import whole_server
from regraft.cli.tables import interval, percent, points, table
from regraft.cli.terminal import show
from regraft.clients.http import Client
from regraft.graphs.formats.objects import as_graph
from regraft.graphs.graph import Graph
from regraft.schemas import Domain, Settings
from regraft.tasks.metrics import accuracy, score

CITATION = ("acmv9", "citationv1", "dblpv7")
TWITCH_SOURCE = "DE"
TWITCH_STREAM = ("ENGB", "ES", "FR", "PTBR", "RU", "TW")


@dataclass(frozen=True)
class Cost:
    method: str
    seconds: float  # from sending the domain to seeing it done
    gigabytes: float  # the peak resident memory of server and worker together


class Bench:
    """A server of its own, and a folder of graphs and bundles."""

    def __init__(self, folder: Path, client: Client, server: psutil.Process) -> None:
        self.client, self._folder, self._server = client, folder, server
        self.costs: list[Cost] = []

    def graph(self, name: str) -> Graph:
        return as_graph(self._folder / f"{name}.npz", labels=True)

    @contextmanager
    def model(self, source: str) -> Iterator[str]:
        """A fresh copy of the model that was fitted on ``source``."""
        self.client.upload(source, (self._folder / f"{source}.regraft").read_bytes())
        yield source
        self.client.remove(source)

    def accuracy(self, model: str, name: str, version: int | None = None) -> float:
        graph = self.graph(name)
        assert graph.y is not None
        return accuracy(self.client.predict(model, graph, version=version).labels, graph.y)

    def ranking(self, model: str, name: str) -> tuple[str, str]:
        """Balanced accuracy and ROC-AUC, which say more than accuracy when one class dominates."""
        graph = self.graph(name)
        assert graph.y is not None
        p = self.client.predict(model, graph).probabilities.astype(np.float64)
        return percent(score("balanced_accuracy", p, graph.y)), percent(
            score("roc_auc", p, graph.y)
        )

    def adapt(self, model: str, name: str, settings: Settings) -> Domain:
        graph, ended, peak = self.graph(name), threading.Event(), 0

        def watch_memory() -> None:
            nonlocal peak
            processes = [self._server, *self._server.children()]
            while not ended.wait(0.02):
                peak = max(peak, sum(process.memory_info().rss for process in processes))

        watcher = threading.Thread(target=watch_memory, daemon=True)
        watcher.start()
        began = time.monotonic()
        self.client.submit(model, name, graph, **dict(settings))
        domain = self.client.wait(model, name)
        seconds = time.monotonic() - began
        ended.set()
        watcher.join()
        if domain.status != "done":
            raise click.ClickException(f"{name} failed: {domain.error}")
        self.costs.append(Cost(settings.method, seconds, peak / 1e9))
        return domain


def citation(bench: Bench) -> dict[str, bool]:
    rows, frozen, adapted = [], [], []
    for source, target in permutations(CITATION, 2):
        with bench.model(source) as model:
            domain = bench.adapt(model, target, Settings())
            before, after = bench.accuracy(model, target, 0), bench.accuracy(model, target)
        frozen.append(before)
        adapted.append(after)
        rows.append((f"{source} → {target}", *_scores(before, after), *_about(domain)))
    rows.append(("mean", *_scores(fmean(frozen), fmean(adapted))))
    show(table(("citation", "frozen", "auto", "gain", "decision", "estimated"), rows), "")
    return {
        "citation: mean accuracy frozen ≥ 72": fmean(frozen) >= 0.72,
        "citation: mean accuracy after auto ≥ 75.5": fmean(adapted) >= 0.755,
        "citation: no direction falls": all(a >= f for a, f in zip(adapted, frozen, strict=True)),
    }


def twitch(bench: Bench) -> dict[str, bool]:
    with bench.model(TWITCH_SOURCE) as model:
        domains = [bench.adapt(model, name, Settings()) for name in TWITCH_STREAM]
        scores = [(bench.accuracy(model, n, 0), bench.accuracy(model, n)) for n in TWITCH_STREAM]
        rows = [
            (domain.name, *_scores(*pair), *_about(domain), *bench.ranking(model, domain.name))
            for domain, pair in zip(domains, scores, strict=True)
        ]
    columns = ("frozen", "at the end", "gain", "decision", "estimated", "balanced", "ROC-AUC")
    show(table(("Twitch", *columns), rows), "")
    safe = all(after >= before - 0.01 for before, after in scores)
    return {"Twitch: no domain ends more than 1 point under the frozen model": safe}


def cost(bench: Bench) -> dict[str, bool]:
    """The gate may decline a domain untrained, so the dearest case is with the gate off."""
    streams = [(CITATION[-1], CITATION), (TWITCH_SOURCE, TWITCH_STREAM)]
    for method in ("auto", "gcal"):
        for source, names in streams:
            with bench.model(source) as model:
                for name in names:
                    bench.adapt(model, name, Settings(method=method, gate="off"))
    rows, targets = [], {}
    for method in ("auto", "gcal"):
        costs = [cost for cost in bench.costs if cost.method == method]
        seconds, gigabytes = max(c.seconds for c in costs), max(c.gigabytes for c in costs)
        rows.append((method, len(costs), f"{seconds:.1f}", f"{gigabytes:.2f}"))
        targets[f"{method}: every domain ≤ 30 s and ≤ 2 GB"] = seconds <= 30 and gigabytes <= 2
    show(table(("method", "domains", "most seconds", "most GB, server and worker"), rows), "")
    return targets


def _scores(before: float, after: float) -> tuple[str, ...]:
    return percent(before), percent(after), points(after - before)


def _about(domain: Domain) -> tuple[str, str]:
    return str(domain.decision), str(interval(domain.estimated_accuracy_after))


@click.command(help=__doc__)
@click.option("--from", "data", help="A folder with the datasets' files, instead of downloading.")
def main(data: str | None) -> None:
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments: str) -> None:
            subprocess.run([*REGRAFT, *arguments], cwd=folder, check=True)

        for dataset in ("citation", "twitch"):
            run("data", dataset, "--out=.", *([f"--from={Path(data).absolute()}"] if data else []))
        for source in (*CITATION, TWITCH_SOURCE):
            run("fit", f"{source}.npz", f"--out={source}.regraft")
        with whole_server(Path(folder), "auto") as server, Client(server.url) as client:
            bench = Bench(Path(folder), client, psutil.Process(server.process.pid))
            targets = citation(bench) | twitch(bench) | cost(bench)
    exit_by_targets(targets)


if __name__ == "__main__":
    main()
