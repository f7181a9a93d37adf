"""Graphs that are like their source, on which `shifted` should not fire."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, product
from pathlib import Path

import numpy as np

from benchmarks import shifts
from benchmarks.parallel import run_jobs
from benchmarks.worlds import Worlds, worlds_in
from regraft.adaptation.step import step
from regraft.graphs.graph import Graph
from regraft.schemas import Settings
from regraft.training.fit import FitSettings

_HALVED = ("cora", "citeseer", "digits", "tumours")
_DRAWN = ("records", "blocks", "tabular", "fraud")
_SAMPLES = 10


def false_alarms(data: Path, seeds: int) -> list[bool]:
    jobs = list(product((*_HALVED, *_DRAWN), range(seeds)))
    return list(chain.from_iterable(run_jobs(partial(_called_shifted, data), jobs)))


def unshifted(worlds: Worlds, family: str, rng: np.random.Generator) -> Iterator[Graph]:
    """New draws of a generated source, or a real one's other half. Whole, and in pieces."""
    for at, share in enumerate(np.geomspace(1, 0.1, _SAMPLES)):
        whole = worlds.graph(f"{family}/{2 + at * (family in _DRAWN)}")
        yield shifts.piece(whole, rng, nodes=round(share * whole.num_nodes))


def _called_shifted(data: Path, job: tuple[str, int]) -> list[bool]:
    (family, seed), worlds = job, worlds_in(data)
    bundle, measure = worlds.bundle(f"{family}/1", FitSettings(seed=seed)), Settings(method="none")
    return [
        bool(step(bundle.source, bundle.version, (), graph, measure).report.shift.shifted)
        for graph in unshifted(worlds, family, np.random.default_rng(seed))
    ]
