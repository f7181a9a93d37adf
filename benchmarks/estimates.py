"""Estimated against true accuracy and forgetting, and how often `shifted` is right.

A quick run leaves out the families that are set aside, so it is the one to tune with.
"""

from itertools import product
from pathlib import Path
from statistics import fmean

from rich.table import Table

from benchmarks import plots
from benchmarks.case_runs import Run, by_seed, run_cases
from benchmarks.cases import cases_for
from benchmarks.command import benchmark, plot_option
from benchmarks.figures import mean_and_spread
from benchmarks.stream_runs import STREAMS, Plan, StreamRun, run_streams
from benchmarks.unshifted import false_alarms
from regraft.cli.tables import percent, points, table
from regraft.cli.terminal import show

_COSTLY = 0.05
_UNCHECKED = [
    Plan(stream, method=method, gate="off")
    for method, stream in product(("gconda", "tent"), ("citation", "Twitch", "PubMed by period"))
]


def accuracy_table(groups: dict[str, list[Run]]) -> Table:
    rows = []
    for (name, runs), when in product(groups.items(), ("before", "after")):
        seeds = [[getattr(run, when) for run in one] for one in by_seed(runs)]
        errors = [fmean(abs(e.value - truth) for e, truth in pairs) for pairs in seeds]
        covered = [fmean(e.low <= truth <= e.high for e, truth in pairs) for pairs in seeds]
        widths = [fmean(e.high - e.low for e, _ in pairs) for pairs in seeds]
        bias = fmean(e.value - truth for pairs in seeds for e, truth in pairs)
        rows.append((name, when, *map(mean_and_spread, (errors, covered, widths)), points(bias)))
    return table(("families", "adapting", "error", "covered", "width", "bias"), rows)


def forgetting_table(results: dict[Plan, list[StreamRun]]) -> Table:
    rows = (
        (
            plan.stream,
            f"{plan.method}, gate {plan.gate}",
            mean_and_spread([run.forgetting for run in runs], signed=True),
            mean_and_spread([run.estimated_forgetting for run in runs], signed=True),
            percent(max(abs(run.forgetting - run.estimated_forgetting) for run in runs)),
        )
        for plan, runs in results.items()
    )
    return table(("stream", "method", "AF", "estimated", "largest error"), rows)


def alarms_table(groups: dict[str, list[Run]], unshifted: list[bool]) -> Table:
    calls = {
        f"costly shifts, {name}": [
            bool(run.report.shift.shifted) for run in runs if run.frozen <= run.expected - _COSTLY
        ]
        for name, runs in groups.items()
    }
    calls["unshifted samples"] = unshifted
    rows = ((name, len(fired), sum(fired), percent(fmean(fired))) for name, fired in calls.items())
    return table(("graphs", "count", "called shifted", "share"), rows)


@benchmark(__doc__)
@plot_option
def main(data: Path, seeds: int, plot: Path | None) -> None:
    runs = run_cases(data, cases_for(quick=seeds == 1), seeds)
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault("set aside" if run.case.set_aside else "tuned on", []).append(run)
    show(accuracy_table(groups), "", alarms_table(groups, false_alarms(data, seeds)), "")
    show(forgetting_table(run_streams(data, [*map(Plan, STREAMS), *_UNCHECKED], seeds)))
    if plot:
        plots.estimates(runs, plot)


if __name__ == "__main__":
    main()
