"""GCAL on the Twitch stream: Table 2 of Qiao et al., ICML 2025."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
from rich.console import RenderableType

from benchmarks.caching import fitted
from benchmarks.papers.runs import Run, cell, gain, measured
from regraft.adaptation.stream import Stream
from regraft.cli.tables import table
from regraft.graphs.datasets import DATASETS
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.models.devices import CPU
from regraft.schemas import Metric, Settings, metric_name
from regraft.tasks.metrics import average_forgetting
from regraft.training.fit import FitSettings

SOURCE = "DE"
TARGETS = ("ENGB", "ES", "FR", "PTBR", "RU", "TW")
# The paper's "AUC" is computed from hard labels, which makes it balanced accuracy.
METRICS: tuple[Metric, ...] = ("balanced_accuracy", "roc_auc")
PUBLISHED = ("53.88", "55.65 ± 0.09", "+1.77", "+0.42 ± 0.13")


def measure(data: Path, seed: int) -> Run:
    graphs = dict(DATASETS["twitch"](data))
    source, tested = _split(graphs[SOURCE], np.random.default_rng(seed))
    # The authors' code passes messages only in the direction in which an edge is listed.
    bundle = fitted(
        source, FitSettings(backbone="gcn", directed=True, memory="generated", seed=seed)
    )
    domains = [tested, *(graphs[name] for name in TARGETS)]
    domains = [bundle.source.architecture.conform(graph) for graph in domains]
    stream = Stream(bundle.source, bundle.version, CPU)

    def served(graph: Graph) -> np.ndarray:
        return bundle.source.classifier(stream.version, CPU).log_probabilities(graph)

    frozen = [served(graph) for graph in domains]
    settings = Settings(method="gcal", gate="off", seed=seed)
    at_own_turn = frozen[:1] + [stream.advance(g, settings).log_p_after for g in domains[1:]]
    final = [served(graph) for graph in domains]

    run: Run = {}
    for metric in METRICS:
        then, now = _scores(metric, at_own_turn, domains), _scores(metric, final, domains)
        run[metric, "frozen"] = fmean(_scores(metric, frozen, domains))
        run[metric, "AP"] = fmean(now)
        run[metric, "AF"] = average_forgetting(then, now) or 0
    return run


def report(runs: Sequence[Run]) -> list[RenderableType]:
    rows = [
        (
            metric_name(metric),
            cell(runs, metric, "frozen"),
            cell(runs, metric, "AP"),
            gain(runs, metric, "AP", over="frozen"),
            cell(runs, metric, "AF", signed=True),
        )
        for metric in METRICS
    ]
    rows.insert(1, ("the paper's balanced accuracy", *PUBLISHED))
    return [
        f"GCAL on Twitch, from {SOURCE} through {', '.join(TARGETS)}",
        table(("", "frozen AP", "AP", "gain", "AF"), rows),
    ]


def _split(graph: Graph, rng: np.random.Generator) -> tuple[Graph, Graph]:
    """60% to train on and 20% held out; and the graph with only the other 20% labelled."""
    assert graph.y is not None
    fifth = rng.permutation(graph.num_nodes) % 5
    return (
        replace(graph, train_mask=fifth < 3, val_mask=fifth == 3),
        replace(graph, y=np.where(fifth == 4, graph.y, NO_LABEL)),
    )


def _scores(metric: Metric, answers: Sequence[np.ndarray], graphs: Sequence[Graph]) -> list[float]:
    return [measured(metric, log_p, graph) for log_p, graph in zip(answers, graphs, strict=True)]
