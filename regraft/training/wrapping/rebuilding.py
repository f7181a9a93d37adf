"""Finding the call that builds a module again."""

import inspect
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import nn

from regraft.errors import InvalidInputError, quoted
from regraft.models.wrapped.allowed import Builder, allow
from regraft.models.wrapped.stock import stock_arguments, stock_path

HOW = "pass its constructor's arguments={...}, or a function that makes it as build="


def builder_call(
    module: nn.Module, features: int, build: Builder | None, arguments: Mapping[str, Any] | None
) -> tuple[str, dict[str, Any]]:
    """An import path and its keyword arguments. The path is allowed in this process from now on."""
    if not isinstance(arguments, Mapping | None):
        raise InvalidInputError(f"arguments: expected a dict by keyword, not {quoted(arguments)}")
    if build is None and (path := stock_path(module)):
        try:
            return path, _as_json(arguments or stock_arguments(module, features))
        except ValueError as fault:
            raise InvalidInputError(f"module: {fault}; {HOW}") from None
    if build is not None and not hasattr(build, "__qualname__"):
        raise InvalidInputError(f"build: expected a class or a function, not {quoted(build)}")
    builder = build or type(module)
    if builder.__module__.startswith(("torch.", "torch_geometric.")):
        raise InvalidInputError(
            f"module: a {builder.__name__} cannot be built again from its name; "
            "pass a function that makes it as build="
        )
    given = _as_json(_kept_arguments(module, builder) | dict(arguments or {}))
    try:
        inspect.signature(builder).bind(**given)
    except TypeError as fault:
        raise InvalidInputError(f"module: {builder.__name__}: {fault}; {HOW}") from None
    return allow(builder), given


def _kept_arguments(module: nn.Module, builder: Builder) -> dict[str, Any]:
    """Those that the module keeps as attributes of the same name."""
    kept = {k: v for k, v in vars(module).items() if k in inspect.signature(builder).parameters}
    return {k: v for k, v in kept.items() if isinstance(v, int | float | str | np.generic)}


def _as_json(arguments: Mapping[str, Any]) -> dict[str, Any]:
    def plain(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        raise TypeError(f"it holds a {type(value).__name__}")

    try:
        return json.loads(json.dumps(dict(arguments), default=plain, allow_nan=False))
    except (TypeError, ValueError) as fault:
        raise InvalidInputError(
            f"arguments: a bundle stores them as JSON, and {fault}; "
            "pass a function that makes the module as build="
        ) from None
