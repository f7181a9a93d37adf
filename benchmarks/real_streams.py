"""The next period of five real streams, with and without late labels, beside the alternatives."""

from pathlib import Path

import numpy as np

from benchmarks.baselines import BASELINES
from benchmarks.command import benchmark
from benchmarks.figures import mean_and_spread
from benchmarks.real_runs import BACKWARDS, REAL_STREAMS, REGRAFT, Job, Labelling, Run, run_real
from regraft.cli.tables import percent, points, table
from regraft.cli.terminal import show

NONE = Labelling(0)
LABELLED = (Labelling(0.01), Labelling(0.05), Labelling(0.05, delay=3), Labelling(1))
SPOILT = (Labelling(0.05, fault="flipped"), Labelling(0.05, fault="shuffled"))
ROWS = [
    (NONE, REGRAFT),
    (NONE, "restandardising"),
    *((one, method) for one in LABELLED for method in (REGRAFT, *list(BASELINES)[1:])),
    *((one, REGRAFT) for one in SPOILT),
]


def jobs_for(seeds: int) -> list[Job]:
    cells = [(name, *row) for row in ROWS for name in REAL_STREAMS]
    cells += [(BACKWARDS, *row) for row in ROWS if row[0] in (NONE, Labelling(0.05))]
    return [Job(*cell, seed) for cell in cells for seed in _seeds(cell[1], seeds)]


def _seeds(labelling: Labelling, seeds: int) -> range:
    return range(1 if labelling.fault else seeds)


def _summary(runs: list[list[Run]]) -> tuple[str, ...]:
    """``runs`` go by stream, and then by seed."""
    means = np.array([[run.next.mean() for run in seeds] for seeds in runs])
    own = [run.own.mean() for seeds in runs for run in seeds if run.own.size]
    every = np.concatenate([run.next for seeds in runs for run in seeds])
    return (
        *map(points, means.mean(axis=1)),
        mean_and_spread(list(means.mean(axis=0)), signed=True),
        points(float(np.mean(own))) if own else "",
        points(every.min()),
        f"{(every < -0.05).sum()} of {len(every)}",
    )


@benchmark(__doc__)
def main(data: Path, seeds: int) -> None:
    found = run_real(data, jobs_for(seeds))
    for streams in (REAL_STREAMS, (BACKWARDS,)):
        rows = {
            row: [[found[Job(name, *row, s)] for s in _seeds(row[0], seeds)] for name in streams]
            for row in ROWS
            if Job(streams[0], *row, 0) in found
        }
        frozen = [np.mean([run.frozen for run in runs]) for runs in rows[NONE, REGRAFT]]
        columns = ("labels", "method", *streams, "next", "own", "worst period", "under -5")
        first = ("", "the fitted model", *map(percent, [*frozen, np.mean(frozen)]), "", "", "")
        show(table(columns, [first, *((*row, *_summary(runs)) for row, runs in rows.items())]))


if __name__ == "__main__":
    main()
