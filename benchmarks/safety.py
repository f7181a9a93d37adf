"""What `auto` gains and loses on many kinds of shift, against picking with labels.

A quick run leaves out the families that are set aside, so it is the one to tune with.
"""

from itertools import groupby
from pathlib import Path
from statistics import fmean

from benchmarks import plots
from benchmarks.case_runs import Run, by_seed, run_cases
from benchmarks.cases import cases_for
from benchmarks.command import benchmark, plot_option
from benchmarks.figures import mean_and_spread
from regraft.cli.tables import percent, points, table
from regraft.cli.terminal import show

HARM = -0.01
_HEADLINE = "columns zeroed: A→C"


def summary(name: str, runs: list[Run]) -> tuple[object, ...]:
    gain, best = fmean(run.gain for run in runs), fmean(run.best_gain for run in runs)
    return (
        name,
        len(runs),
        mean_and_spread([fmean(run.gain for run in one) for one in by_seed(runs)], signed=True),
        points(best),
        percent(gain / best if best else None),
        points(min(run.gain for run in runs)),
        sum(run.gain < HARM for run in runs),
    )


@benchmark(__doc__)
@plot_option
def main(data: Path, seeds: int, plot: Path | None) -> None:
    runs = run_cases(data, cases_for(quick=seeds == 1), seeds)
    groups = {name: list(group) for name, group in groupby(runs, lambda run: run.case.family)}
    groups[_HEADLINE] = [run for run in runs if run.case.name == _HEADLINE]
    groups["all tuned on"] = [run for run in runs if not run.case.set_aside]
    groups["all set aside"] = [run for run in runs if run.case.set_aside]
    columns = ("family", "runs", "gain", "with labels", "share", "worst", "under -1")
    show(
        table(columns, (summary(name, group) for name, group in groups.items() if group)),
        *(f"Harm: {r.case.name}, seed {r.seed}: {points(r.gain)}" for r in runs if r.gain < HARM),
    )
    if plot:
        plots.gains(runs, plot)


if __name__ == "__main__":
    main()
