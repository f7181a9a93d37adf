"""Running a benchmark's jobs on every core."""

import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

from regraft.cli.terminal import progress

Job = TypeVar("Job")
Result = TypeVar("Result")


def run_jobs(work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    os.environ["OMP_NUM_THREADS"] = "1"  # one process per core instead
    results = []
    pool = ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"))
    with pool, progress("Running", len(jobs)) as advance:
        for result in pool.map(work, jobs):
            results.append(result)
            advance()
    return results
