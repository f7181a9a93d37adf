"""Keeping a worker process alive beside the server, and no longer than it."""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

_CHECK_SECONDS = 1.0
_STOP_SECONDS = 5.0  # beyond its drain
_NICENESS = 10

log = logging.getLogger(__name__)


@contextmanager
def supervised(
    command: Sequence[str], settings: Mapping[str, str], drain_seconds: int
) -> Iterator[None]:
    """Run ``command``, start it again whenever it ends, and stop it on leaving the block.

    ``settings`` go into its environment, since a command line is public and may hold a password.
    """
    stopping, environment = threading.Event(), {**os.environ, **settings}

    def keep_running() -> None:
        while not stopping.is_set():
            # Its own session keeps Ctrl-C from reaching it before we have asked it to stop.
            with subprocess.Popen(
                command, env=environment, stdin=subprocess.PIPE, start_new_session=True
            ) as child:
                while not stopping.wait(_CHECK_SECONDS):
                    if child.poll() is not None:
                        log.warning("the worker ended with %s; starting another", child.returncode)
                        break
                _stop(child, drain_seconds + _STOP_SECONDS)

    thread = threading.Thread(target=keep_running, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def follow_supervisor() -> None:
    """In the child: yield the CPU to prediction, and stop when the server dies, however it does."""
    os.nice(_NICENESS)
    with suppress(OSError):  # when memory runs out, the kernel should end this and not the server
        Path("/proc/self/oom_score_adj").write_text("1000")

    def wait_for_end_of_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=wait_for_end_of_input, daemon=True).start()


def _stop(child: subprocess.Popen[bytes], seconds: float) -> None:
    child.terminate()
    try:
        child.wait(seconds)
    except subprocess.TimeoutExpired:
        child.kill()
