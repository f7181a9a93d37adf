"""The real `regraft` program, forked from a process that has already paid for its imports."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from benchmarks.operations.processes import REGRAFT, until

_PRELOADED = [
    "regraft.cli.main",
    "regraft.service.http.app",
    "regraft.service.http.server",
    "regraft.service.worker.loop",
    "regraft.training.fit",
    "torch._dynamo",  # torch imports it with the first optimiser
]


class Forked:
    """A ``Launch``. ``prepare`` runs first in the new process, and is given its log."""

    def __init__(
        self,
        command: Sequence[str],
        log: Path,
        variables: Mapping[str, str],
        prepare: Callable[[Path], None] | None = None,
    ) -> None:
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_PRELOADED)
        arguments = (command[len(REGRAFT) :], log, variables, prepare)
        self._process = context.Process(target=_run, args=arguments)
        self._process.start()
        assert self._process.pid is not None
        self.pid = self._process.pid

    def poll(self) -> int | None:
        return self._process.exitcode

    def wait(self, timeout: float | None = None) -> int:
        until(lambda: self.poll() is not None, timeout or float("inf"), pause=0.002)
        assert self._process.exitcode is not None
        return self._process.exitcode

    def send_signal(self, sig: int) -> None:
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, sig)


def _run(
    arguments: Sequence[str],
    log: Path,
    variables: Mapping[str, str],
    prepare: Callable[[Path], None] | None,
) -> None:
    import torch

    from regraft.cli.main import main

    os.chdir(log.parent)
    os.environ.clear()
    os.environ.update(variables)
    with log.open("ab") as output:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output.fileno(), stream.fileno())
    torch.set_num_threads(1)  # OMP_NUM_THREADS was read before the fork
    if prepare:
        prepare(log)
    main(arguments, prog_name="regraft")
