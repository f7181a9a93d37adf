"""What each hand-made rule is worth: the figures with that rule alone turned off.

`steps` adapts a freshly fitted model to one graph, `streams` goes through streams without labels,
and `labels` has 5% of them. To save time, a rule's runs share with the first row whatever the rule
has no part in: the trained weights in a step, and all that needs no labels in a labelled stream.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click
import numpy as np

from benchmarks.cases import cases_for
from benchmarks.command import benchmark
from benchmarks.parallel import run_jobs
from benchmarks.real_runs import (
    BACKWARDS,
    REAL_STREAMS,
    REGRAFT,
    Job,
    Labelling,
    real_stream,
    run_job,
)
from benchmarks.rules import RULES, TRAINING, Patches
from benchmarks.safety import HARM
from benchmarks.stream_runs import Plan, run_plan
from benchmarks.worlds import worlds_in
from regraft.adaptation.methods import auto
from regraft.adaptation.step import step
from regraft.adaptation.unlabelled import Unlabelled
from regraft.cli.tables import points, table
from regraft.cli.terminal import show
from regraft.diagnostics.kinds.report import NamedShift
from regraft.diagnostics.shift import measure_shift
from regraft.graphs.graph import Graph
from regraft.graphs.sampling import sampled_rows
from regraft.schemas import Settings
from regraft.tasks.metrics import change, score
from regraft.training.bundle import Bundle
from regraft.training.fit import FitSettings

Gains = dict[str, list[float]]  # by rule
_NO_KINDS = {"diagnostics.shift.name_shift": lambda *_: NamedShift(None, None, [])}
_SOURCES = tuple(dict.fromkeys(case.source for case in cases_for(quick=True)))
# Run backwards, a stream gives drifts that the defaults were less suited to.
_BOTH_WAYS = (*REAL_STREAMS, *(f"{name}, backwards" for name in REAL_STREAMS))
_MOST_PERIODS = 5


@contextmanager
def turned_off(patches: Patches) -> Iterator[None]:
    with ExitStack() as stack:
        for target, value in (_NO_KINDS | dict(patches)).items():
            stack.enter_context(patch(f"regraft.{target}", value))
        yield


def _rules(suite: str) -> dict[str, Patches]:
    return {"none": {}, **RULES[suite]}


def _once(work: Callable[..., Any]) -> Callable[..., Any]:
    done: list[Any] = []

    def recall(*arguments: Any) -> Any:
        done[:] = done or [work(*arguments)]
        return done[0]

    return recall


def _targets(data: Path, name: str, seed: int) -> tuple[Bundle, Iterable[Graph]]:
    if name in _BOTH_WAYS:
        bundle, (_, *periods) = real_stream(data, name, seed)
        return bundle, [periods[at] for at in sampled_rows(len(periods), _MOST_PERIODS)]
    worlds, cases = worlds_in(data), (c for c in cases_for(quick=True) if c.source == name)
    return worlds.bundle(name, FitSettings(seed=seed)), (c.target(worlds, seed) for c in cases)


def _steps(data: Path, job: tuple[str, int]) -> Gains:
    (bundle, graphs), gains = _targets(data, *job), Gains()
    for graph in graphs:
        assert graph.y is not None
        # Neither the shift report nor the memory decides anything in a single step.
        idle = {
            "adaptation.step.measure_shift": _once(measure_shift),
            "adaptation.unlabelled.remember": lambda memory, *_: memory,
            "adaptation.retention.Retention.source_change": lambda *_: None,
        }
        trained = {"adaptation.methods.auto._retrained": _once(auto._retrained)}
        for name, patches in _rules("steps").items():
            with turned_off({**idle, **({} if name in TRAINING else trained), **patches}):
                outcome = step(bundle.source, bundle.version, (), graph, Settings(seed=job[1]))
            answers = (outcome.log_p_before, outcome.log_p_after)
            gain = change(*(score(bundle.source.metric, log_p, graph.y) for log_p in answers))
            gains.setdefault(name, []).append(gain or 0)
    return gains


def _streams(data: Path, job: tuple[str, int]) -> Gains:
    gains = Gains()
    for name, patches in _rules("streams").items():
        with turned_off(patches):
            if job[0] in _BOTH_WAYS:
                gains[name] = list(run_job(data, Job(job[0], Labelling(0), REGRAFT, job[1])).next)
            else:
                gains[name] = [run_plan(data, Plan(job[0]), job[1]).gain]
    return gains


def _labels(data: Path, job: tuple[str, int]) -> Gains:
    updates, adapt, gains = {}, Unlabelled.adapt, Gains()

    def shared(stage: Unlabelled, domain: Any) -> Any:
        if stage.name not in updates:
            updates[stage.name] = adapt(stage, domain)
        update, old = updates[stage.name], stage.version
        version = replace(update.version, ensemble=old.ensemble, labelled=old.labelled)
        return replace(update, version=version, is_change=True)

    for name, patches in _rules("labels").items():
        with turned_off(patches), patch.object(Unlabelled, "adapt", shared):
            gains[name] = list(run_job(data, Job(job[0], Labelling(0.05), REGRAFT, job[1])).next)
    return gains


def _figures(runs: Iterable[list[float]]) -> str:
    gains = np.concatenate(list(runs))
    return f"{points(gains.mean())} / {(gains < HARM).sum()} / {points(gains.min())}"


# Each suite's work, and the sources or streams of each column of its table.
_SUITES: dict[str, tuple[Callable[..., Gains], dict[str, tuple[str, ...]]]] = {
    "steps": (_steps, {"safety cases": _SOURCES, "real periods": _BOTH_WAYS}),
    "streams": (_streams, {name: (name,) for name in ("gas", BACKWARDS, "100 small domains")}),
    "labels": (_labels, {name: (name,) for name in REAL_STREAMS}),
}


@benchmark(__doc__)
@click.argument("suite", type=click.Choice(list(RULES)))
def main(data: Path, seeds: int, suite: str) -> None:
    work, columns = _SUITES[suite]
    jobs = list(product(chain.from_iterable(columns.values()), range(seeds)))
    found = dict(zip(jobs, run_jobs(partial(work, data), jobs), strict=True))
    runs = [[found[job] for job in product(names, range(seeds))] for names in columns.values()]
    rows = [
        (rule, *(_figures(run[rule] for run in column) for column in runs))
        for rule in _rules(suite)
    ]
    show(
        "Mean gain / runs that lost over 1 point / worst run",
        table(("rule turned off", *columns), rows),
    )


if __name__ == "__main__":
    main()
