"""The adaptation methods. A new one is a file here and a line in METHODS, or an entry point."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

from regraft.adaptation.methods import auto, gcal, gconda, tent
from regraft.adaptation.methods.base import Method
from regraft.adaptation.methods.custom import MethodFunction, as_method
from regraft.adaptation.state import Source
from regraft.errors import InvalidInputError, check_choice, quoted

METHODS: dict[str, Method | None] = {
    "auto": Method(auto.candidates),
    "gcal": Method(gcal.candidates),
    "gconda": Method(gconda.candidates),
    "gconda++": Method(gconda.joint_candidates, gconda.lacks_sample),
    "tent": Method(tent.candidates, tent.lacks_normalisation),
    "none": None,  # measures only
}

_of_this_process: dict[str, Method] = {}


def method_names() -> list[str]:
    return list(dict.fromkeys([*METHODS, *_installed(), *_of_this_process]))


def name_of(method: str | MethodFunction) -> str:
    """A function becomes a method of this process, under its own name."""
    if isinstance(method, str):
        return method
    if not callable(method):
        raise InvalidInputError(f"method: expected a name or a function, not {quoted(method)}")
    name = getattr(getattr(method, "func", method), "__name__", "custom")
    name = f"custom {name}" if name in METHODS or name in _installed() else name
    _of_this_process[name] = as_method(name, method)
    return name


def find_method(name: str, source: Source) -> Method | None:
    check_choice("method", name, method_names())
    method = METHODS[name] if name in METHODS else _of_this_process.get(name) or _loaded(name)
    if method and (lacking := method.lacks(source)):
        raise InvalidInputError(f"method: {name} needs {lacking}")
    return method


@cache
def _installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="regraft.methods")}


def _loaded(name: str) -> Method:
    """Only when it is asked for, so that a broken package stops no other method."""
    point = _installed()[name]
    try:
        return as_method(name, point.load())
    except Exception as fault:
        raise InvalidInputError(
            f"method: {name} cannot be loaded from {point.value}: {fault!r:.300}"
        ) from fault
