"""Log lines for people or for machines, each tied to the request that caused it."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType

from pythonjsonlogger.core import RESERVED_ATTRS
from pythonjsonlogger.json import JsonFormatter

_context: ContextVar[Mapping[str, object]] = ContextVar("log", default=MappingProxyType({}))


@contextmanager
def logging_with(**fields: object) -> Iterator[None]:
    token = _context.set({**_context.get(), **fields})
    try:
        yield
    finally:
        _context.reset(token)


def log_to_stderr(style: str, level: int) -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_add_context)
    if style == "json" or (style == "auto" and not handler.stream.isatty()):
        handler.setFormatter(
            JsonFormatter(
                "%(levelname)s %(name)s %(message)s",
                rename_fields={"levelname": "level", "name": "logger"},
                reserved_attrs=[*RESERVED_ATTRS, "about"],
                timestamp="time",
            )
        )
    else:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(about)s%(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    # No line shows its caller, thread or process, and each request would pay for finding them.
    logging._srcfile = None
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging.getLogger("regraft").setLevel(level)


def _add_context(record: logging.LogRecord) -> bool:
    vars(record).update(_context.get())
    names = [str(getattr(record, key)) for key in ("model", "domain") if hasattr(record, key)]
    record.about = f"{'/'.join(names)}: " if names else ""
    return True
