"""PyTorch Geometric's own models, which any bundle may name: their arguments are bounded."""

import inspect
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool
from torch import nn

STOCK = {f"torch_geometric.nn.{n}": n for n in ("GCN", "GraphSAGE", "GAT", "GIN", "EdgeCNN")}

_Size = Annotated[int, Field(ge=1, le=2**22)]
_Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_]{1,40}$")]
_Options = dict[_Name, StrictBool | _Size | float | Literal["graph", "node"] | None]


class _LayerArguments(BaseModel):
    """Each layer keeps these under their own names."""

    model_config = ConfigDict(extra="forbid")

    aggr: Literal["add", "sum", "mean", "min", "max", "std", "var", "median"] | None = None
    flow: Literal["source_to_target", "target_to_source"] | None = None
    add_self_loops: bool | None = None
    improved: bool | None = None
    normalize: bool | None = None
    root_weight: bool | None = None
    project: bool | None = None
    heads: Annotated[int, Field(ge=1, le=1024)] | None = None
    concat: bool | None = None
    negative_slope: float | None = None
    share_weights: bool | None = None
    residual: bool | None = None


class _Arguments(_LayerArguments):
    in_channels: _Size
    hidden_channels: _Size
    num_layers: Annotated[int, Field(ge=1, le=128)]
    out_channels: _Size | None = None
    dropout: float = 0
    act: _Name | None = None
    act_first: bool = False
    act_kwargs: _Options | None = None
    norm: _Name | None = None
    norm_kwargs: _Options | None = None
    jk: Literal["last", "cat", "max", "lstm"] | None = None
    bias: bool | None = None
    train_eps: bool | None = None
    v2: bool | None = None


def stock_path(module: nn.Module) -> str | None:
    from torch_geometric import nn as pyg

    return next((path for path in STOCK if type(module) is getattr(pyg, STOCK[path])), None)


def build_stock(path: str, arguments: dict[str, Any]) -> nn.Module:
    from torch_geometric import nn as pyg

    checked = _Arguments.model_validate(arguments).model_dump(exclude_unset=True)
    return getattr(pyg, STOCK[path])(**checked)


def stock_arguments(module: Any, features: int) -> dict[str, Any]:
    """Read back from a model that has been built. PyG keeps no list of them."""
    first, kind = module.convs[0], type(module).__name__
    has_output = module.jk_mode is not None or getattr(module, "_is_conv_to_out", kind != "GAT")
    arguments = {
        "in_channels": features,
        "hidden_channels": module.hidden_channels,
        "num_layers": module.num_layers,
        "out_channels": module.out_channels if has_output else None,
        "dropout": module.dropout.p,
        "act": module.act and getattr(module.act, "__name__", type(module.act).__name__),
        "act_first": module.act_first,
        "act_kwargs": _own_options(module.act),
        "norm": module.norm,
        "norm_kwargs": module.norm_kwargs,
        "jk": module.jk_mode,
    }
    if module.norm is None and not isinstance(norm := module.norms[0], nn.Identity):
        raise ValueError(f"its norm was given as a {type(norm).__name__}, and not by name")
    arguments |= {
        key: getattr(first, key) for key in _LayerArguments.model_fields if key in vars(first)
    }
    if kind == "GIN":
        arguments["train_eps"] = isinstance(first.eps, nn.Parameter)
    elif kind != "EdgeCNN":
        arguments["bias"] = (first.lin_l if kind == "GraphSAGE" else first).bias is not None
    if kind == "GAT":
        arguments["v2"] = type(first).__name__ == "GATv2Conv"
    return arguments


def _own_options(activation: object) -> dict[str, Any] | None:
    if not isinstance(activation, nn.Module):
        return None
    names = inspect.signature(type(activation)).parameters
    return {k: v for k, v in vars(activation).items() if k in names and not isinstance(v, str)}
