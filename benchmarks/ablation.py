"""What each hand-made rule is worth: the figures with that rule alone turned off.

To save time, a rule's runs share with the first row whatever the rule has no part in: the trained
weights in a safety case, and all that needs no labels in a labelled stream.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest.mock import patch

import click
import numpy as np

from benchmarks.cases import cases_for
from benchmarks.command import benchmark
from benchmarks.parallel import run_jobs
from benchmarks.real_runs import BACKWARDS, REAL_STREAMS, REGRAFT, Job, Labelling, run_job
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
from regraft.schemas import Settings
from regraft.tasks.metrics import accuracy
from regraft.training.fit import FitSettings

Gains = dict[str, list[float]]  # by rule
_NO_KINDS = {"regraft.diagnostics.shift.name_shift": lambda *_: NamedShift(None, None, [])}


@contextmanager
def turned_off(patches: Patches) -> Iterator[None]:
    with ExitStack() as stack:
        for target, value in (_NO_KINDS | dict(patches)).items():
            stack.enter_context(patch(target, value))
        yield


def _rules(suite: str) -> dict[str, Patches]:
    return {"none": {}, **RULES[suite]}


def _once(work: Callable[..., Any]) -> Callable[..., Any]:
    done: list[Any] = []

    def recall(*arguments: Any) -> Any:
        done[:] = done or [work(*arguments)]
        return done[0]

    return recall


def _cases(data: Path, job: tuple[str, int]) -> Gains:
    (source, seed), worlds = job, worlds_in(data)
    bundle, gains = worlds.bundle(source, FitSettings(seed=seed)), Gains()
    for case in (case for case in cases_for(quick=True) if case.source == source):
        graph = case.target(worlds, seed)
        assert graph.y is not None
        shared = {f"{auto.__name__}._retrained": _once(auto._retrained)}
        for name, patches in _rules("cases").items():
            with turned_off(patches if name in TRAINING else shared | dict(patches)):
                outcome = step(bundle.source, bundle.version, (), graph, Settings(seed=seed))
            answers = (outcome.log_p_before, outcome.log_p_after)
            before, after = (accuracy(log_p.argmax(axis=1), graph.y) for log_p in answers)
            gains.setdefault(name, []).append(after - before)
    return gains


def _unlabelled(data: Path, job: tuple[str, int]) -> Gains:
    gains = Gains()
    for name, patches in _rules("unlabelled").items():
        with turned_off(patches):
            if job[0] in (*REAL_STREAMS, BACKWARDS):
                gains[name] = list(run_job(data, Job(job[0], Labelling(0), REGRAFT, job[1])).next)
            else:
                gains[name] = [run_plan(data, Plan(job[0]), job[1]).gain]
    return gains


def _labelled(data: Path, job: tuple[str, int]) -> Gains:
    updates, adapt, gains = {}, Unlabelled.adapt, Gains()

    def shared(stage: Unlabelled, domain: Any) -> Any:
        if stage.name not in updates:
            updates[stage.name] = adapt(stage, domain)
        update, old = updates[stage.name], stage.version
        version = replace(update.version, ensemble=old.ensemble, labelled=old.labelled)
        return replace(update, version=version, is_change=True)

    for name, patches in _rules("labelled").items():
        with turned_off(patches), patch.object(Unlabelled, "adapt", shared):
            gains[name] = list(run_job(data, Job(job[0], Labelling(0.05), REGRAFT, job[1])).next)
    return gains


def _case_rows(results: Mapping[tuple[str, int], Gains]) -> Iterator[tuple[object, ...]]:
    for name in _rules("cases"):
        gains = np.array(list(chain.from_iterable(one[name] for one in results.values())))
        yield name, points(gains.mean()), int((gains < HARM).sum()), points(gains.min())


def _stream_rows(results: Mapping[tuple[str, int], Gains]) -> Iterator[tuple[object, ...]]:
    streams = dict.fromkeys(stream for stream, _ in results)
    for name in next(iter(results.values())):
        runs = [[one[name] for (at, _), one in results.items() if at == s] for s in streams]
        worst = min(min(run) for seeds in runs for run in seeds)
        yield name, *(points(fmean(map(fmean, seeds))) for seeds in runs), points(worst)


_STREAMS = {
    "unlabelled": (_unlabelled, (*REAL_STREAMS, BACKWARDS, "citation", "100 small domains")),
    "labelled": (_labelled, REAL_STREAMS),
}


@benchmark(__doc__)
@click.argument("suite", type=click.Choice(list(RULES)))
def main(data: Path, seeds: int, suite: str) -> None:
    sources = tuple(dict.fromkeys(case.source for case in cases_for(quick=True)))
    work, names = _STREAMS.get(suite, (_cases, sources))
    jobs = [(name, seed) for name in names for seed in range(seeds)]
    results = dict(zip(jobs, run_jobs(partial(work, data), jobs), strict=True))
    if suite == "cases":
        show(table(("rule turned off", "gain", "under -1", "worst"), _case_rows(results)))
    else:
        show(table(("rule turned off", *names, "worst period"), _stream_rows(results)))


if __name__ == "__main__":
    main()
