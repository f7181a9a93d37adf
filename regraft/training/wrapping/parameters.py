"""What a module's ``forward`` asks for, by the names of its parameters."""

import inspect
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self, get_args

from torch import nn

from regraft.errors import InvalidGraphError, InvalidInputError, check_choice, quoted
from regraft.graphs.graph import Graph
from regraft.models.wrapped.interface import Input

INPUTS: tuple[Input, ...] = get_args(Input)
BY_TYPE = "_dict"  # as PyG's examples end the names of such parameters

_USUAL: tuple[Input, ...] = ("x", "edge_index")
_NAMES: dict[str, Input] = {
    **{name: name for name in INPUTS},
    **dict.fromkeys(("edge_attrs", "edge_feat", "edge_feats", "edge_features"), "edge_attr"),
    "edge_weights": "edge_weight",
    "edge_types": "edge_type",
    "node_types": "node_type",
}
_HOW = "say which field of a graph it takes, as in inputs={{{!r}: 'edge_attr'}}"


@dataclass(frozen=True)
class Parameters:
    takes_data: bool
    takes_dicts: bool
    fields: dict[str, Input]  # what each parameter gets, or each attribute of `data`
    order: tuple[str, ...]  # of those that can be given by position
    optional: frozenset[str]

    @classmethod
    def of(cls, module: nn.Module, source: Graph, named: Mapping[str, str | None] | None) -> Self:
        """``named`` is the user's word on some of them."""
        named, declared = _checked(named), inspect.signature(module.forward).parameters
        own = {n: p for n, p in declared.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
        if _takes_data(list(own)):
            return cls._of_data(source, named)
        takes_any = any(p.kind is p.VAR_KEYWORD for p in declared.values())
        if unknown := [name for name in named if name not in own and not takes_any]:
            raise InvalidInputError(
                f"inputs: forward has no parameter {quoted(unknown[0])}; it has {', '.join(own)}"
            )
        order = [
            name for name, parameter in own.items() if parameter.kind != parameter.KEYWORD_ONLY
        ]
        required = {name for name, parameter in own.items() if parameter.default is parameter.empty}
        if any(parameter.kind is parameter.VAR_POSITIONAL for parameter in declared.values()):
            required.update(unnamed := _USUAL[len(order) :])
            order += unnamed
        meant = {name: _NAMES.get(name.removesuffix(BY_TYPE)) for name in (*order, *own)} | named
        for name, usual in zip(order, _USUAL, strict=False):  # whatever they are called
            if not (meant[name] or name in named or usual in meant.values()):
                meant[name] = usual
        required |= {name for name, field in meant.items() if field in _USUAL or named.get(name)}
        # PyG's own models all have this parameter, and most of them ignore it.
        if not getattr(module, "supports_edge_weight", True) and "edge_weight" not in required:
            meant.pop("edge_weight", None)
        for name in (name for name in meant if name in required):
            _require(name, meant[name], source)
        has = _fields_of(source) | {"edge_weight"}
        fields = {n: f for n, f in meant.items() if f and (n in required or f in has)}
        takes_dicts = any(name.endswith(BY_TYPE) for name in fields)
        return cls(False, takes_dicts, fields, tuple(order), frozenset(fields) - required)

    @classmethod
    def _of_data(cls, source: Graph, named: Mapping[str, Input | None]) -> Self:
        if wrong := [name for name in named if name not in INPUTS or named[name] is not None]:
            raise InvalidInputError(
                f"inputs: forward takes one graph, whose attributes have their usual names, so "
                f"{quoted(wrong[0])} cannot be given; a field can only be withheld, with None"
            )
        fields: dict[str, Input] = {f: f for f in INPUTS if f in _fields_of(source) - {*named}}
        return cls(True, False, fields, (), frozenset(fields) - {*_USUAL})

    def without(self, names: Collection[str]) -> dict[str, Any]:
        """As arguments of an ``Interface``. Weights go by name, as they do to a plain module."""
        given = {name: field for name, field in self.fields.items() if name not in names}
        positional = []
        for name in _USUAL if self.takes_data else self.order:
            if name not in given or (name == "edge_weight" and given[name] == name):
                break
            positional.append(given.pop(name))
        return {"takes_data": self.takes_data, "positional": tuple(positional), "keywords": given}


def _takes_data(names: list[str]) -> bool:
    """Whether it is called as in PyG's tutorial: ``forward(data)``."""
    return names[:1] in (["data"], ["batch"]) or (
        len(names) == 1 and names[0].removesuffix(BY_TYPE) != "x"
    )


def _fields_of(source: Graph) -> set[str]:
    return {*_USUAL, *source.present()}


def _checked(named: object) -> dict[str, Any]:
    if not isinstance(named, Mapping | None):
        raise InvalidInputError(f"inputs: expected a dict by parameter, not {quoted(named)}")
    for field in filter(None, (named or {}).values()):
        check_choice("inputs", field, INPUTS)
    return dict(named or {})


def _require(name: str, field: Input | None, source: Graph) -> None:
    if field is None:
        raise InvalidInputError(f"module: forward needs {quoted(name)}; {_HOW.format(name)}")
    if field in source.faults:
        raise InvalidGraphError(source.faults[field])
    if field not in (*_fields_of(source), "edge_weight", "batch"):
        raise InvalidInputError(
            f"module: forward needs {quoted(name)}, and the source has no {field}; add it, or name "
            f"another field, as in inputs={{{name!r}: 'edge_weight'}}"
        )
