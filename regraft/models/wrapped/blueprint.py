"""How to build a user's module again, and how it wants to be called."""

from typing import Any, Literal

import torch
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError
from torch import Tensor, nn

from regraft.errors import InvalidBundleError, describe_faults
from regraft.models.devices import is_out_of_memory
from regraft.models.wrapped.allowed import find_builder
from regraft.models.wrapped.stock import STOCK, build_stock

Output = Literal["scores", "probabilities"]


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

    def build(self) -> nn.Module:
        """Untrained. A stock model has no storage yet, so its declared sizes cost nothing."""
        builder = None if self.builder in STOCK else find_builder(self.builder)
        try:
            with torch.random.fork_rng(devices=[]):
                if builder:
                    return _uncached(builder(**self.arguments))
                with torch.device("meta"):
                    return build_stock(self.builder, self.arguments)
        except ValidationError as fault:
            cause = describe_faults(fault.errors())
        except Exception as fault:
            if is_out_of_memory(fault):
                raise
            cause = f"{fault!r:.300}"
        raise InvalidBundleError(f"{self.builder} cannot be built from its arguments: {cause}")


def call(module: nn.Module, takes_data: bool, x: Tensor, edges: Tensor, **extra: Any) -> Any:
    if not takes_data:
        return module(x, edges, **extra)
    from torch_geometric.data import Data

    return module(Data(x=x, edge_index=edges, **extra))


def _uncached(module: nn.Module) -> nn.Module:
    """A PyG layer with ``cached=True`` would give every graph the edges of the first."""
    for part in module.modules():
        if getattr(part, "cached", None) is True:
            part.cached = False  # type: ignore[assignment]
    return module
