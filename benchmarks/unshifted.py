"""Graphs that are like their source, on which `shifted` should not fire."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, product
from pathlib import Path

import numpy as np

from benchmarks.parallel import run_jobs
from benchmarks.worlds import Worlds, drawn, worlds_in
from regraft.adaptation.step import step
from regraft.graphs.graph import Graph
from regraft.schemas import Settings
from regraft.training.fit import FitSettings

HALVED = ("cora", "citeseer", "digits", "tumours")
DRAWN = ("records", "blocks", "tabular", "fraud")
_SPLITS = 4
_SIZES = (50, 100, 200, 500, 1000, 2000, 5000, 10_000)


def false_alarms(data: Path, seeds: int) -> list[bool]:
    jobs = list(product((*HALVED, *DRAWN), range(seeds)))
    return list(chain.from_iterable(run_jobs(partial(_called_shifted, data), jobs)))


def unshifted(worlds: Worlds, family: str, seed: int) -> Iterator[tuple[str, Graph]]:
    """Sources by name, each with a new draw of it or with the other half of its real graph."""
    if family in DRAWN:
        rng = np.random.default_rng([seed, 0, 1])
        yield from ((f"{family}/1", drawn(family, rng, nodes)) for nodes in _SIZES)
    else:
        for split in range(seed * _SPLITS, (seed + 1) * _SPLITS):
            yield f"{family}/{2 * split + 1}", worlds.graph(f"{family}/{2 * split + 2}")


def _called_shifted(data: Path, job: tuple[str, int]) -> list[bool]:
    (family, seed), worlds, calls = job, worlds_in(data), []
    for source, graph in unshifted(worlds, family, seed):
        bundle = worlds.bundle(source, FitSettings(seed=seed))
        report = step(bundle.source, bundle.version, (), graph, Settings(method="none")).report
        calls.append(bool(report.shift.shifted))
    return calls
