"""Accuracy in the six directions among three citation graphs."""

from itertools import groupby
from pathlib import Path
from statistics import fmean

from benchmarks.case_runs import Run, by_seed, run_cases
from benchmarks.cases import CASES
from benchmarks.command import benchmark
from benchmarks.figures import mean_and_spread
from regraft.cli.tables import table
from regraft.cli.terminal import show


def summary(name: str, runs: list[Run]) -> tuple[str, ...]:
    scores = ("frozen", "served", "best_recipe")
    means = ([fmean(getattr(r, score) for r in one) for one in by_seed(runs)] for score in scores)
    return name, *map(mean_and_spread, means)


@benchmark(__doc__)
def main(data: Path, seeds: int) -> None:
    cases = [case for case in CASES if case.family == "real" and "citation/" in case.source]
    runs = run_cases(data, cases, seeds)
    rows = [summary(pair, list(group)) for pair, group in groupby(runs, lambda run: run.case.pair)]
    columns = ("direction", "frozen", "auto", "best recipe, picked with labels")
    show(table(columns, [*rows, summary("mean", runs)]))


if __name__ == "__main__":
    main()
