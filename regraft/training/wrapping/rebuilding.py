"""Finding the call that builds a module again."""

import inspect
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.fx import GraphModule, Node

from regraft.errors import InvalidInputError, quoted
from regraft.models.wrapped.allowed import Builder, allow
from regraft.models.wrapped.interface import Interface
from regraft.models.wrapped.stock import stock_arguments, stock_path
from regraft.models.wrapped.tracing import Aggregation

HOW = "pass its constructor's arguments={...}, or a function that makes it as build="

_AGGREGATIONS: dict[Any, Aggregation] = {
    torch.add: "sum",
    torch.max: "max",
    torch.min: "min",
    torch.mul: "mul",
}


def builder_call(
    module: nn.Module,
    interface: Interface,
    features: int,
    build: Builder | None,
    arguments: Mapping[str, Any] | None,
) -> tuple[str, dict[str, Any]]:
    """An import path and its keyword arguments. The path is allowed in this process from now on."""
    if not isinstance(arguments, Mapping | None):
        raise InvalidInputError(f"arguments: expected a dict by keyword, not {quoted(arguments)}")
    builder = type(module) if build is None else build
    if path := stock_path(builder):
        try:
            is_read = not arguments and isinstance(module, builder)  # type: ignore[arg-type]
            return path, _as_json(stock_arguments(module, features) if is_read else arguments or {})
        except ValueError as fault:
            raise InvalidInputError(f"module: {fault}; {HOW}") from None
    if not hasattr(builder, "__qualname__"):
        raise InvalidInputError(f"build: expected a class or a function, not {quoted(build)}")
    if build is None and isinstance(module, GraphModule):
        raise InvalidInputError(
            "module: to_hetero does not keep the class that it was given; pass that class as "
            "build= with its arguments={...}, or a function that makes the module"
        )
    if builder.__module__.startswith(("torch.", "torch_geometric.")):
        raise InvalidInputError(
            f"module: a {builder.__name__} cannot be built again from its name; "
            "pass a function that makes it as build="
        )
    signature, kept = inspect.signature(builder), _kept_arguments(module, builder)
    if interface.node_types and "metadata" in signature.parameters:
        kept["metadata"] = interface.node_types, interface.relations
    given = _as_json(kept | dict(arguments or {}))
    try:
        signature.bind(**given)
    except TypeError as fault:
        raise InvalidInputError(f"module: {builder.__name__}: {fault}; {HOW}") from None
    return allow(builder), given


def aggregation_of(module: nn.Module) -> Aggregation | None:
    """How ``to_hetero`` has it join the relations that lead to one type, if that has made it."""
    if not isinstance(module, GraphModule):
        return None
    for node in module.graph.nodes:
        if node.target in _AGGREGATIONS and _joins_copies_of_a_layer(node):
            joining = node.target
            while node.target is joining and len(node.users) == 1:
                [node] = node.users
            is_mean = node.target is torch.div and isinstance(node.args[1], int)
            return "mean" if is_mean else _AGGREGATIONS[joining]
    return "sum"


def _joins_copies_of_a_layer(node: Node) -> bool:
    calls = [given for given in node.all_input_nodes if given.op == "call_module"]
    return len(calls) == 2 and len({str(call.target).rpartition(".")[0] for call in calls}) == 1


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
