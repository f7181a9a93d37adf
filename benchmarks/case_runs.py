"""Running single cases through `step`, each from a freshly fitted model."""

from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from benchmarks.caching import remembered
from benchmarks.cases import Case
from benchmarks.parallel import run_jobs
from benchmarks.recipes import recipe_versions
from benchmarks.worlds import worlds_in
from regraft.adaptation.step import step
from regraft.models.devices import CPU
from regraft.schemas import Estimate, Settings, StepReport
from regraft.tasks.metrics import accuracy
from regraft.training.fit import FitSettings


@dataclass(frozen=True)
class Run:
    case: Case
    seed: int  # of the fit, the shift and the adaptation
    expected: float  # the accuracy that fit expects on a graph like the source
    frozen: float
    served: float
    best_candidate: float
    best_recipe: float
    report: StepReport

    @property
    def gain(self) -> float:
        return self.served - self.frozen

    @property
    def best_gain(self) -> float:
        """What picking with labels would have gained."""
        return max(self.frozen, self.best_candidate, self.best_recipe) - self.frozen

    @property
    def before(self) -> tuple[Estimate, float]:
        return self.report.shift.estimated_accuracy, self.frozen

    @property
    def after(self) -> tuple[Estimate, float]:
        return self.report.estimated_accuracy_after, self.served


def run_cases(data: Path, cases: list[Case], seeds: int) -> list[Run]:
    jobs = [
        (seed, [case for case in cases if case.source == source])
        for source in dict.fromkeys(case.source for case in cases)
        for seed in range(seeds)
    ]
    runs = chain.from_iterable(run_jobs(partial(_run_source, data), jobs))
    return sorted(runs, key=lambda run: cases.index(run.case))


def by_seed(runs: list[Run]) -> list[list[Run]]:
    return [[run for run in runs if run.seed == seed] for seed in sorted({r.seed for r in runs})]


def _run_source(data: Path, job: tuple[int, list[Case]]) -> list[Run]:
    seed, cases = job
    return [remembered(_run, data, case, seed) for case in cases]


def _run(data: Path, case: Case, seed: int) -> Run:
    worlds = worlds_in(data)
    bundle, graph = worlds.bundle(case.source, FitSettings(seed=seed)), case.target(worlds, seed)
    source, labels = bundle.source, graph.y
    assert labels is not None
    outcome = step(source, bundle.version, (), graph, Settings(seed=seed))
    best_candidate, best_recipe = (
        max(
            accuracy(source.classifier(version, CPU).log_probabilities(graph).argmax(1), labels)
            for version in versions.values()
        )
        for versions in (outcome.candidates, recipe_versions(source, graph, seed))
    )
    return Run(
        case,
        seed,
        expected=source.calibration.summary.accuracy,
        frozen=accuracy(outcome.log_p_before.argmax(axis=1), labels),
        served=accuracy(outcome.log_p_after.argmax(axis=1), labels),
        best_candidate=best_candidate,
        best_recipe=best_recipe,
        report=outcome.report,
    )
