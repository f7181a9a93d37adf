"""Two servers, two workers and their Redis, each restarted in turn under predictions and domains.

    .venv/bin/python -m benchmarks.operations.restarts

Exits with 1 if a target is missed.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import click

from benchmarks.operations import history, workload
from benchmarks.operations.cluster import Plan, running
from benchmarks.operations.findings import Findings, conclude
from benchmarks.operations.history import History
from benchmarks.operations.processes import Launch, Program, spawn, until
from benchmarks.operations.traffic import Prediction, Predictions, Stream, repeating

_MOST_SECONDS = 2
SERVED_SOON = f"every server that was up served a new version within {_MOST_SECONDS} s"

_MODEL = "m"
_DOMAINS_BETWEEN = 5


@dataclass(frozen=True)
class Restart:
    program: Program
    began: float
    ended: float
    status: int

    def overlaps(self, start: float, end: float) -> bool:
        return start <= self.ended and self.began <= end


def run(folder: Path, rounds: int, launch: Launch = spawn) -> Findings:
    # A claim whose answer Redis took with it holds its domain for a whole lease.
    plan = Plan("redis", 2, 2, {"lease": 5}, launch, launch)
    with running(plan, folder) as cluster:
        cluster.add_model(_MODEL)
        stream = Stream(cluster, _MODEL, [workload.QUICK_VERSION])
        loads, restarts = [Predictions(api, _MODEL) for api in cluster.apis], []

        def await_progress() -> None:
            """Until every server has answered from a version that has yet to be made."""
            goal = cluster.storage.store.read(_MODEL).model.view.version + _DOMAINS_BETWEEN
            until(lambda: all(load.latest_version >= goal for load in loads))

        with repeating(*(load.step for load in loads)):
            with repeating(stream.step):
                for program in rounds * cluster.programs:
                    await_progress()
                    restarts.append(_restart(program))
                await_progress()
            until(stream.settle)
            cluster.drain()
            told = History.fetch(cluster.api, _MODEL)
            until(lambda: all(load.latest_version == told.model.version for load in loads))
        tracebacks = list(cluster.tracebacks())

    answers: list[Prediction] = []
    delays: list[float] = []
    for server, load in zip(cluster.servers, loads, strict=True):
        own = [restart for restart in restarts if restart.program is server]
        answers += [p for p in load.made if not any(r.overlaps(p.sent, p.answered) for r in own)]
        delays += _delays(told, load.made, own)
    failed = [answer.refusal or "no answer" for answer in answers if answer.version is None]
    return Findings(
        {
            "domains accepted": len(stream.accepted),
            "most attempts at one domain": max(d.attempts for d in told.domains.values()),
            "predictions asked of a server that was up": len(answers),
            "of those, from the last known version": sum(answer.is_stale for answer in answers),
            "seconds from a commit to its version being served": (
                f"median {median(delays):.3f}, most {max(delays):.3f}, of {len(delays)}"
            ),
        },
        {
            "every accepted domain was done once and in order": [
                *history.ended_once_in_order(told, stream.accepted),
                *history.one_version_each(told),
                *history.built_on_current(told),
            ],
            "a domain was refused only with 503": stream.refusals,
            "no prediction failed on a server that was up": failed,
            SERVED_SOON: [f"{delay:.2f} s" for delay in delays if delay > _MOST_SECONDS],
            "every process ended with status 0, and logged no traceback": [
                *(f"{r.program.log.stem}: {r.status}" for r in restarts if r.status),
                *tracebacks,
            ],
        },
        ("restarted", "seconds away"),
        [(r.program.log.stem, f"{r.ended - r.began:.1f}") for r in restarts],
    )


def _restart(program: Program) -> Restart:
    began, status = time.time(), program.stop()
    program.start()
    program.wait_until_ready()
    return Restart(program, began, time.time(), status)


def _delays(told: History, made: Sequence[Prediction], own: Sequence[Restart]) -> Iterator[float]:
    """From each commit to one server's first answer from that version or a later one."""
    answers = ((p.version, p.answered) for p in made if p.version is not None)
    version, seen = next(answers)
    for commit in told.having("domain.adapted"):
        while version < (commit.version or 0):
            version, seen = next(answers)
        committed = commit.created_at.timestamp()
        if not any(restart.overlaps(committed, seen) for restart in own):
            yield seen - committed


@click.command(help=__doc__)
@click.option("--rounds", type=click.IntRange(1), default=2, show_default=True)
def main(rounds: int) -> None:
    conclude(lambda folder: run(folder, rounds))


if __name__ == "__main__":
    main()
