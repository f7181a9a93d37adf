"""What `auto` gains and loses, and how well it knows its accuracy, on many kinds of shift.

    .venv/bin/python -m benchmarks.safety --from DIR [--quick]

DIR holds the datasets' files, converted ones included. Every case starts from a fitted model.
"""

from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, groupby
from pathlib import Path
from statistics import fmean, stdev

import click

from benchmarks.cases import CASES, Case
from benchmarks.parallel import run_jobs
from benchmarks.worlds import Worlds
from regraft.adaptation.step import step
from regraft.cli.tables import percent, points, table
from regraft.cli.terminal import show
from regraft.diagnostics.scores import accuracy
from regraft.models.devices import CPU
from regraft.schemas import Estimate, Settings, StepReport
from regraft.training.fit import FitSettings

_worlds = cache(Worlds)


@dataclass(frozen=True)
class Run:
    case: Case
    seed: int
    expected: float  # what fit expects on a graph like the source
    frozen: float
    served: float
    candidates: dict[str, float]
    report: StepReport

    @property
    def gain(self) -> float:
        return self.served - self.frozen

    @property
    def best_gain(self) -> float:
        """What picking a candidate with labels would have gained."""
        return max([self.frozen, *self.candidates.values()]) - self.frozen

    @property
    def estimates(self) -> list[tuple[Estimate, float]]:
        before, after = self.report.shift.estimated_accuracy, self.report.estimated_accuracy_after
        return [(before, self.frozen), (after, self.served)]


def run_source(data: Path, job: tuple[str, int, list[Case]]) -> list[Run]:
    """The seed fixes the fit, the shift and the adaptation."""
    (source, seed, cases), worlds, runs = job, _worlds(data), []
    bundle = worlds.bundle(source, FitSettings(seed=seed))
    expected = bundle.source.calibration.summary.accuracy
    for case in cases:
        graph = case.target(worlds, seed)
        assert graph.y is not None
        outcome = step(bundle.source, bundle.version, (), graph, Settings(seed=seed))
        answers = {
            name: bundle.source.classifier(weights, CPU).log_probabilities(graph)
            for name, weights in outcome.trained.items()
        }
        frozen, served, *scores = (
            accuracy(log_p.argmax(axis=1), graph.y)
            for log_p in (outcome.log_p_before, outcome.log_p_after, *answers.values())
        )
        candidates = dict(zip(answers, scores, strict=True))
        runs.append(Run(case, seed, expected, frozen, served, candidates, outcome.report))
    return runs


def run_all(data: Path, cases: list[Case], seeds: int) -> list[Run]:
    jobs = [
        (source, seed, [case for case in cases if case.source == source])
        for source in dict.fromkeys(case.source for case in cases)
        for seed in range(seeds)
    ]
    runs = chain.from_iterable(run_jobs(partial(run_source, data), jobs))
    return sorted(runs, key=lambda run: cases.index(run.case))


def with_spread(by_seed: list[float]) -> str:
    """The mean in points, and the standard deviation over seeds."""
    return points(fmean(by_seed)) + (f" ± {percent(stdev(by_seed))}" if len(by_seed) > 1 else "")


def summary(name: str, runs: list[Run]) -> tuple[object, ...]:
    seeds = {run.seed for run in runs}
    by_seed = [fmean(run.gain for run in runs if run.seed == seed) for seed in seeds]
    estimates = [pair for run in runs for pair in run.estimates]
    return (
        name,
        len(runs),
        with_spread(by_seed),
        points(fmean(run.best_gain for run in runs)),
        points(min(run.gain for run in runs)),
        sum(run.gain < -0.01 for run in runs),
        percent(fmean(abs(estimate.value - truth) for estimate, truth in estimates)),
        percent(fmean(estimate.low <= truth <= estimate.high for estimate, truth in estimates)),
        percent(fmean(estimate.high - estimate.low for estimate, _ in estimates)),
        sum(bool(run.report.shift.shifted) for run in runs),
    )


def report(runs: list[Run]) -> None:
    groups = {name: list(group) for name, group in groupby(runs, lambda run: run.case.family)}
    groups["all tuned on"] = [run for run in runs if not run.case.set_aside]
    groups["all set aside"] = [run for run in runs if run.case.set_aside]
    columns = ["family", "runs", "gain", "with labels", "worst", "under -1"]
    columns += ["error", "covered", "width", "shifted"]
    show(table(columns, (summary(name, group) for name, group in groups.items() if group)))
    citation = [run for run in runs if run.case.family == "real" and "citation/" in run.case.source]
    costly = [run for run in runs if run.frozen <= run.expected - 0.05]
    show(
        f"Called shifted: {sum(bool(run.report.shift.shifted) for run in costly)} of the "
        f"{len(costly)} runs that are 5 points or more under what fit expected.",
        f"The six citation directions: {percent(fmean(run.frozen for run in citation))} frozen, "
        f"{percent(fmean(run.served for run in citation))} after auto.",
        *(f"Harm: {r.case.name}, seed {r.seed}: {points(r.gain)}" for r in runs if r.gain < -0.01),
    )


@click.command(help=__doc__)
@click.option("--from", "data", required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--quick", is_flag=True, help="One seed, and only the families that are tuned on.")
def main(data: Path, quick: bool) -> None:
    cases = [case for case in CASES if not (quick and case.set_aside)]
    report(run_all(data, cases, seeds=1 if quick else 3))


if __name__ == "__main__":
    main()
