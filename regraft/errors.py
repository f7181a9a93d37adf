"""The errors that regraft raises on purpose.

RegraftError
├── InvalidInputError     the caller can fix it, and nothing has changed
│   ├── InvalidGraphError
│   └── InvalidBundleError
├── NotFoundError
├── ConflictError         the request contradicts what is stored
├── UnavailableError      a server or store cannot be used at the moment
└── NumericalError        a solver or a model gave no usable result
"""

from collections.abc import Mapping, Sequence
from typing import Any

_MOST_FAULTS_NAMED = 3


class RegraftError(Exception):
    """Its message is written for the user. ``code`` is what programs match on."""

    code = "internal_error"


class InvalidInputError(RegraftError):
    code = "invalid_request"


class InvalidGraphError(InvalidInputError):
    code = "invalid_graph"


class InvalidBundleError(InvalidInputError):
    code = "invalid_bundle"


class NotFoundError(RegraftError):
    code = "not_found"


class ConflictError(RegraftError):
    code = "conflict"


class UnavailableError(RegraftError):
    code = "unavailable"


class NumericalError(RegraftError):
    code = "numerical_error"


def quoted(value: object, most: int = 60) -> str:
    """A user's value as it may appear in a message: escaped, and cut when long."""
    text = repr(value)
    return text if len(text) <= most else f"{text[:most]}…"


def describe_faults(faults: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's validation errors as one line. The input is left out: it may be huge or NaN."""
    named = []
    for fault in faults[:_MOST_FAULTS_NAMED]:
        place = ".".join(str(part)[:60] for part in fault["loc"])
        named.append(f"{place}: {fault['msg']}" if place else fault["msg"])
    unnamed = len(faults) - len(named)
    return "; ".join(named) + (f"; and {unnamed} more" if unnamed else "")
