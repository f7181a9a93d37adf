"""What a correction does for later requests, and what learning from labels costs in time."""

import io
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import httpx
import numpy as np

import regraft
from benchmarks.caching import fitted
from benchmarks.command import benchmark
from benchmarks.figures import mean_and_spread
from benchmarks.real_runs import REAL_STREAMS, real_stream
from benchmarks.speed.serving import whole_server
from benchmarks.speed.timing import by_turns
from regraft.adaptation.backtest import replay, revealed_labels
from regraft.cli.tables import table
from regraft.cli.terminal import show
from regraft.clients.http import Client
from regraft.graphs.csbm import BlockModel
from regraft.graphs.formats import to_npz
from regraft.graphs.graph import Graph
from regraft.graphs.sampling import within_two_hops
from regraft.models.devices import CPU
from regraft.schemas import Settings
from regraft.training.bundle import Bundle
from regraft.training.fit import FitSettings

_WORLD = replace(BlockModel.random(np.random.default_rng(0), 4, 32, 1.5), nodes=3000)
_DRIFT = 0.8
_ASKED = 1000
_LONG_STREAM = 21


def _accuracy(model: regraft.Model, graph: Graph) -> float:
    return float((model.predict(graph).labels == graph.y).mean())


def _later_requests(seed: int) -> dict[str, list[float]]:
    """The fitted model's accuracy, that after one drifted domain, and what it is measured by."""
    rng, drifted = np.random.default_rng(seed), _WORLD.translated(_DRIFT)
    load = partial(regraft.load, fitted(_WORLD.sample(rng), FitSettings(seed=seed)).to_bytes())
    frozen, corrected, pooled = load(), load(), load()
    corrected.adapt(drifted.sample(rng))
    for _ in range(40):
        pooled.adapt(replace(drifted, nodes=50).sample(rng))
    grown = replace(drifted, class_shares=(0.65 / 3, 0.35, 0.65 / 3, 0.65 / 3))
    rows = {}
    for name, model, world in [
        ("drift 20% larger", corrected, _WORLD.translated(1.2 * _DRIFT)),
        ("one class grown from 25% to 35%", corrected, grown),
        ("after 40 domains of 50 nodes", pooled, drifted),
    ]:
        (own := load()).adapt(graph := world.sample(rng))
        rows[name] = [_accuracy(one, graph) for one in (frozen, model, own)]
    graph = drifted.sample(rng)
    asked = rng.choice(graph.num_nodes, _ASKED, replace=False)
    assert graph.y is not None
    alone = [
        corrected.predict(graph.subgraph(near := within_two_hops(graph, node))).labels[near == node]
        for node in asked
    ]
    before, whole = (model.predict(graph).labels[asked] for model in (frozen, corrected))
    answers = (before, np.concatenate(alone), whole)
    return rows | {"two-hop requests": [float((a == graph.y[asked]).mean()) for a in answers]}


def _domain_seconds() -> list[float]:
    """Of each domain of 10,000 nodes, which also learns from 5% of the labels before it."""
    rng, world, seconds = np.random.default_rng(0), replace(_WORLD, nodes=10_000), []
    model = regraft.load(fitted(world.sample(rng), FitSettings()).to_bytes())
    for at in range(_LONG_STREAM):
        graph, began = world.translated(at / 20).sample(rng), time.perf_counter()
        model.adapt(graph)
        seconds.append(time.perf_counter() - began)
        model.add_labels(revealed_labels([graph], 0.05, at)[0])
    return seconds


def _predicting_costs(data: Path, name: str, client: Client, url: str) -> tuple[str, ...]:
    """Of the fifth period, after four with 5% of their labels, in times the fitted model's."""
    bundle, (_, *periods) = real_stream(data, name, 0)
    revealed, start = revealed_labels(periods[:4], 0.05, 0), (bundle.source, bundle.version)
    *_, last = replay(*start, periods[:4], Settings(), revealed, 0, CPU)
    bundles = [bundle.to_bytes(), Bundle(bundle.source, last.version).to_bytes()]
    body = to_npz(periods[4].without_labels())
    with httpx.Client(base_url=f"{url}/v1/models") as http:

        def post(model: str) -> object:
            return http.post(f"/{model}/predict", content=body).raise_for_status().json()

        names = [client.upload(f"{name}-{at}", one).name for at, one in enumerate(bundles)]
        arrays = dict(np.load(io.BytesIO(body)))
        sides = (
            [partial(post, model) for model in names],
            [partial(regraft.load(one).predict, arrays) for one in bundles],
        )
        ratios = [np.divide(late, early) for early, late in (by_turns(w, CPU) for w in sides)]
    return name, *(f"{median(ratio):.1f}" for ratio in ratios)


@benchmark(__doc__)
def main(data: Path, seeds: int) -> None:
    runs = list(map(_later_requests, range(seeds)))
    rows = (
        (name, *map(mean_and_spread, np.transpose([run[name] for run in runs]).tolist()))
        for name in runs[0]
    )
    show(table(("next graph", "fitted", "served", "adapted to it, or whole"), rows))
    thirds = np.reshape(_domain_seconds(), (3, -1))
    figures = (f"{third.mean():.1f} (at most {third.max():.1f})" for third in thirds)
    show(f"Seconds for a domain of 10,000 nodes, by thirds of the stream: {', '.join(figures)}")
    with (
        tempfile.TemporaryDirectory() as folder,
        whole_server(Path(folder), "cpu") as server,
        Client(server.url) as client,
    ):
        costs = [_predicting_costs(data, name, client, server.url) for name in REAL_STREAMS]
    show(table(("predicting, times the fitted model", "over HTTP", "in Python"), costs))


if __name__ == "__main__":
    main()
