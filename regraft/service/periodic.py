"""Doing something again and again, beside other work."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from regraft.errors import RegraftError

log = logging.getLogger(__name__)


@contextmanager
def every(seconds: float, chore: Callable[[], object]) -> Iterator[None]:
    """Run ``chore`` on another thread until the block ends. A failure does not stop it."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            try:
                chore()
            except Exception as fault:
                log.error("%s", fault, exc_info=not isinstance(fault, RegraftError))

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
