"""The streams, and running one through `step`."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Literal
from unittest.mock import patch

import numpy as np
from numpy.random import Generator

from benchmarks.caching import remembered
from benchmarks.parallel import run_jobs
from benchmarks.shifts import of_features, of_nodes
from benchmarks.worlds import Worlds, worlds_in
from regraft.adaptation.stream import Stream
from regraft.diagnostics.forgetting import (
    Revisit,
    forgetting_report,
    revisit_domain,
    revisit_source,
)
from regraft.graphs.graph import Graph
from regraft.memory import MEMORY_KINDS, generator
from regraft.memory.labelled import Labels
from regraft.memory.pool import remember
from regraft.models.classifier import Classifier
from regraft.models.devices import CPU, seeded
from regraft.schemas import Metric, Settings
from regraft.tasks.metrics import score
from regraft.training.fit import FitSettings

NO_MEMORY = "none"


def _as_small_as_generated(kind: str, classifier: Classifier, scaled: Graph, size: int) -> Graph:
    return MEMORY_KINDS[kind](classifier, scaled, min(size, generator.MOST_NODES))


def with_small_memories() -> AbstractContextManager[object]:
    cut_down = {f"{k}, cut down": partial(_as_small_as_generated, k) for k in ("kcenter", "random")}
    return patch.dict(MEMORY_KINDS, cut_down)


def twitch(worlds: Worlds, _rng: Generator) -> list[Graph]:
    return [worlds.graph(f"twitch/{name}") for name in ("ENGB", "ES", "FR", "PTBR", "RU", "TW")]


def pubmed(worlds: Worlds, _rng: Generator) -> list[Graph]:
    return [worlds.graph(f"pubmed/{years}") for years in ("1993-2001", "2002-2006", "2007-2010")]


def citation(worlds: Worlds, rng: Generator) -> list[Graph]:
    """It drifts, jumps to another graph, changes its class mix, and comes back."""
    first, second = worlds.graph("citation/citationv1"), worlds.graph("citation/dblpv7")
    drift = [of_features.zero_columns(first, rng, share) for share in (0.2, 0.4)]
    return [first, *drift, second, of_nodes.thin_classes(second, rng, classes=3, keep=0.15), first]


def small_domains(worlds: Worlds, rng: Generator) -> list[Graph]:
    wholes = [worlds.graph(f"embedded/{name}") for name in ("citationv1", "dblpv7")]
    return [of_nodes.piece(wholes[turn % 2], rng, nodes=500) for turn in range(100)]


STREAMS: dict[str, tuple[str, Callable[[Worlds, Generator], list[Graph]]]] = {
    "100 small domains": ("embedded/acmv9", small_domains),
    "citation": ("citation/acmv9", citation),
    "Twitch": ("twitch/DE", twitch),
    "PubMed by period": ("pubmed/1964-1992", pubmed),
}


@dataclass(frozen=True)
class Plan:
    stream: str
    metric: Metric = "accuracy"
    method: str = "auto"
    gate: Literal["on", "off"] = "on"
    memory: str = FitSettings().memory_kind


@dataclass(frozen=True)
class StreamRun:
    """The lists hold the source's held-out nodes, and then each domain."""

    frozen: list[float]
    at_its_turn: list[float]
    final: list[float]
    adapted: int
    forgetting: float
    estimated_forgetting: float

    @property
    def gain(self) -> float:
        """In average performance."""
        return fmean(self.final) - fmean(self.frozen)

    @property
    def gains_at_turns(self) -> np.ndarray:
        return np.subtract(self.at_its_turn, self.frozen)[1:]


def run_streams(data: Path, plans: list[Plan], seeds: int) -> dict[Plan, list[StreamRun]]:
    runs = run_jobs(partial(_recall, data), [(p, seed) for p in plans for seed in range(seeds)])
    return {plan: runs[at * seeds : (at + 1) * seeds] for at, plan in enumerate(plans)}


def _recall(data: Path, job: tuple[Plan, int]) -> StreamRun:
    with with_small_memories():
        return remembered(run_plan, data, *job)


def run_plan(data: Path, plan: Plan, seed: int) -> StreamRun:
    worlds = worlds_in(data)
    stream, answers, adapted = _start(worlds, plan, seed), [], 0
    graphs = STREAMS[plan.stream][1](worlds, np.random.default_rng(seed))
    for graph in graphs:
        outcome = stream.advance(graph, Settings(method=plan.method, gate=plan.gate, seed=seed))
        answers.append(outcome.log_p_after)
        adapted += outcome.version is not None
        if plan.memory == NO_MEMORY:
            stream.version = replace(stream.version, memory=())
    revisits, frozen = _revisit(stream, graphs, answers)
    report = forgetting_report(adapted, plan.metric, revisits)
    return StreamRun(
        frozen=[value or 0 for value in chain([revisits[0].score_then], frozen)],
        at_its_turn=[revisit.score_then or 0 for revisit in revisits],
        final=[revisit.score_now or 0 for revisit in revisits],
        adapted=adapted,
        forgetting=report.measured_average_forgetting or 0,
        estimated_forgetting=report.estimated_average_forgetting or 0,
    )


def _start(worlds: Worlds, plan: Plan, seed: int) -> Stream:
    """One fitted model serves every kind of memory."""
    name = STREAMS[plan.stream][0]
    bundle = worlds.bundle(name, FitSettings(seed=seed, metric=plan.metric))
    if plan.memory == NO_MEMORY:
        return Stream(bundle.source, replace(bundle.version, memory=()), CPU)
    source, fitted = replace(bundle.source, memory_kind=plan.memory), bundle.source.fitted(CPU)
    with seeded(seed, CPU):
        memory = remember((), fitted, fitted.scale(worlds.graph(name)), plan.memory)
    return Stream(source, replace(bundle.version, memory=memory), CPU)


def _revisit(
    stream: Stream, graphs: list[Graph], answers: list[np.ndarray]
) -> tuple[list[Revisit], list[float | None]]:
    """As the forgetting report does. Also the frozen model's score on each domain."""
    source = stream.source
    fitted, last, sample = source.fitted(CPU), source.classifier(stream.version, CPU), source.sample
    assert sample is not None
    then, now = (classifier.log_probabilities(sample.graph) for classifier in (fitted, last))
    revisits, frozen = [revisit_source(source.metric, sample.held_out_labels, then, now)], []
    for at, (graph, then) in enumerate(zip(graphs, answers, strict=True)):
        assert graph.y is not None
        found = source.assess(fitted, fitted.scale(graph.without_labels()))
        now = last.answer(found.graph)
        labels = Labels(graph.y, np.zeros(len(graph.y), dtype=bool))
        revisits.append(revisit_domain(str(at), found.estimator, labels, then, now))
        frozen.append(score(source.metric, found.fitted_log_p, graph.y))
    return revisits, frozen
