"""Average performance (AP) and average forgetting (AF) of `auto` over whole streams."""

from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks import plots
from benchmarks.command import benchmark, plot_option
from benchmarks.figures import mean_and_spread
from benchmarks.stream_runs import STREAMS, Plan, StreamRun, run_streams
from regraft.cli.tables import percent, points, table
from regraft.cli.terminal import show
from regraft.schemas import metric_name

PLANS = [*map(Plan, STREAMS), Plan("Twitch", metric="balanced_accuracy")]
_LONG = Plan("100 small domains")


def summary(plan: Plan, runs: list[StreamRun]) -> tuple[object, ...]:
    return (
        f"{plan.stream}, {metric_name(plan.metric)}",
        percent(fmean(fmean(run.frozen) for run in runs)),
        mean_and_spread([run.gain for run in runs], signed=True),
        mean_and_spread([run.forgetting for run in runs], signed=True),
        points(min(run.gains_at_turns.min() for run in runs)),
        f"{sum(run.adapted for run in runs)} of {sum(len(run.gains_at_turns) for run in runs)}",
    )


@benchmark(__doc__)
@plot_option
def main(data: Path, seeds: int, plot: Path | None) -> None:
    results = run_streams(data, PLANS, seeds)
    columns = ("stream", "frozen AP", "AP gain", "AF", "worst turn", "adapted")
    fifths = np.reshape([run.gains_at_turns for run in results[_LONG]], (seeds, 5, -1)).mean((0, 2))
    show(
        table(columns, (summary(*result) for result in results.items())),
        f"{_LONG.stream}, gain over frozen by fifths: {', '.join(map(points, fifths))}",
    )
    if plot:
        plots.streams({plan.stream: results[plan] for plan in map(Plan, STREAMS)}, plot)


if __name__ == "__main__":
    main()
