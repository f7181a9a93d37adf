"""How to build a user's module again, and how it wants to be called."""

from contextlib import ExitStack
from functools import cached_property
from typing import Any, Self

import torch
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator
from torch import nn

from regraft.errors import InvalidBundleError, describe_faults
from regraft.models.devices import is_out_of_memory
from regraft.models.wrapped.allowed import Builder, find_builder
from regraft.models.wrapped.calling import Output
from regraft.models.wrapped.interface import Interface
from regraft.models.wrapped.stock import STOCK, build_stock, needs_format_3
from regraft.models.wrapped.tracing import (
    Aggregation,
    check_names,
    made_hetero,
    tracing_only_this_thread,
)

SINCE_FORMAT_3 = frozenset({"interface", "aggregation"})


class Blueprint(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    builder: str = Field(pattern=r"^[\w.<>]{1,200}$")  # an import path
    arguments: dict[str, JsonValue]
    output: Output = "scores"
    takes_data: bool = False  # forward(data), and not forward(x, edge_index)
    takes_weights: bool = False
    self_loops: bool = False  # every node of its graphs has one
    # The most numbers that it computes at once for a node and for an edge.
    node_width: int = Field(default=1, ge=1)
    edge_width: int = Field(default=1, ge=1)
    interface: Interface | None = None  # where `takes_data` and `takes_weights` do not say it all
    aggregation: Aggregation | None = None  # of `to_hetero`, which what is built goes through

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        interface = self.as_called
        if interface.node_types:
            check_names([interface.node_types, interface.relations, self.arguments])
        elif self.aggregation:
            raise ValueError("only a module that takes types has an aggregation")
        if self.self_loops and not interface.takes_loops:
            raise ValueError("self-loops cannot be added to edges with features or types")
        return self

    @cached_property
    def as_called(self) -> Interface:
        return self.interface or Interface.plain(self.takes_data, self.takes_weights)

    @property
    def needs_format_3(self) -> bool:
        return bool(self.interface or (self.builder in STOCK and needs_format_3(self.arguments)))

    def build(self) -> nn.Module:
        """Untrained. A stock model has no storage yet, so its declared sizes cost nothing."""
        builder = None if self.builder in STOCK else find_builder(self.builder)
        try:
            return self._built_by(builder)
        except ValidationError as fault:
            cause = describe_faults(fault.errors())
        except Exception as fault:
            if is_out_of_memory(fault):
                raise
            cause = f"{fault!r:.300}"
        raise InvalidBundleError(f"{self.builder} cannot be built from its arguments: {cause}")

    def _built_by(self, builder: Builder | None) -> nn.Module:
        interface = self.as_called
        with torch.random.fork_rng(devices=[]), ExitStack() as building:
            if interface.node_types:
                building.enter_context(tracing_only_this_thread())
            if builder:
                module = builder(**{k: self._with_tuples(v) for k, v in self.arguments.items()})
            else:
                building.enter_context(torch.device("meta"))
                copies = len(interface.node_types) + len(interface.relations) or 1
                module = build_stock(self.builder, self.arguments, copies)
            if self.aggregation:
                module = made_hetero(module, interface, self.aggregation)
        return _fit_to_serve(module)

    def _with_tuples(self, value: Any) -> Any:
        """JSON has made lists of the relations, which PyG uses as keys."""
        if not isinstance(value, list):
            return value
        is_relation = tuple(value) in self.as_called.relations
        return tuple(value) if is_relation else list(map(self._with_tuples, value))


def _fit_to_serve(module: nn.Module) -> nn.Module:
    for part in module.modules():
        # A PyG layer that caches would give every graph the edges of the first.
        if getattr(part, "cached", None) is True:
            part.cached = False  # type: ignore[assignment]
        if isinstance(part, nn.Embedding):
            part.sparse = False  # Adam takes only dense gradients
            part.register_forward_pre_hook(_check_codes)
    return module


def _check_codes(embedding: Any, inputs: tuple[Any, ...]) -> None:
    """On a GPU, a code that is out of range would end all work in the process."""
    rows = embedding.num_embeddings
    for codes in inputs[:1]:
        if len(wrong := codes[(codes < 0) | (codes >= rows)]):
            raise IndexError(f"its embedding knows the codes 0 to {rows - 1}, and got {wrong[0]}")
