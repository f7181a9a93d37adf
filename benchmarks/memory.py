"""Each kind of memory against none: at its own size, and cut down to a generated one's."""

import time
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Literal

from benchmarks.command import benchmark
from benchmarks.figures import mean_and_spread
from benchmarks.stream_runs import NO_MEMORY, Plan, StreamRun, run_streams, with_small_memories
from benchmarks.worlds import worlds_in
from regraft.cli.tables import table
from regraft.cli.terminal import show
from regraft.memory import MEMORY_KINDS
from regraft.memory.pool import remember
from regraft.models.devices import CPU, seeded
from regraft.training.fit import FitSettings

_STREAMS = ("citation", "PubMed by period")
_GATES: tuple[Literal["on", "off"], ...] = ("on", "off")


def summary(streams: list[list[StreamRun]]) -> list[str]:
    seeds = list(zip(*streams, strict=True))
    return [
        mean_and_spread([fmean(getattr(run, figure) for run in one) for one in seeds], signed=True)
        for figure in ("gain", "forgetting")
    ]


def cost(data: Path, kind: str) -> tuple[str, ...]:
    """Of one memory of a citation graph: nodes, seconds to make it, and kilobytes to store it."""
    if kind == NO_MEMORY:
        return "0", "0", "0"
    worlds = worlds_in(data)
    fitted = worlds.bundle("citation/acmv9", FitSettings()).source.fitted(CPU)
    scaled, began = fitted.scale(worlds.graph("citation/citationv1")), time.perf_counter()
    with seeded(0, CPU), with_small_memories():
        [memory] = remember((), fitted, scaled.without_labels(), kind)
    seconds = time.perf_counter() - began
    return str(memory.graph.num_nodes), f"{seconds:.2f}", f"{len(memory.to_bytes()) / 1000:.0f}"


@benchmark(__doc__)
def main(data: Path, seeds: int) -> None:
    with with_small_memories():
        kinds = [*MEMORY_KINDS, NO_MEMORY]
    plans = [Plan(s, memory=k, gate=g) for s, k, g in product(_STREAMS, kinds, _GATES)]
    results = run_streams(data, plans, seeds)
    rows = []
    for kind in kinds:
        by_gate = ([results[Plan(s, memory=kind, gate=gate)] for s in _STREAMS] for gate in _GATES)
        rows.append(
            (kind, *(cell for runs in by_gate for cell in summary(runs)), *cost(data, kind))
        )
    columns: tuple[str, ...] = ("memory", "AP gain", "AF", "AP gain, gate off", "AF, gate off")
    columns += ("nodes", "seconds", "kB")
    show(f"Means over the streams {' and '.join(_STREAMS)}.", table(columns, rows))


if __name__ == "__main__":
    main()
