"""PyTorch Geometric's own models, which any bundle may name: their arguments are bounded."""

import inspect
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool
from torch import nn

STOCK = {f"torch_geometric.nn.{n}": n for n in ("GCN", "GraphSAGE", "GAT", "GIN", "EdgeCNN")}

_Size = Annotated[int, Field(ge=1, le=2**22)]
_Width = _Size | Literal[-1]  # which the weights then give
_MOST_LAYERS = 4096  # with the copies that `to_hetero` makes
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
    in_channels: _Width | tuple[_Width, _Width]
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
    edge_dim: _Width | None = None
    fill_value: float | Literal["add", "sum", "mean", "min", "max", "mul"] = "mean"


def stock_path(builder: object) -> str | None:
    from torch_geometric import nn as pyg

    return next((path for path in STOCK if builder is getattr(pyg, STOCK[path])), None)


def build_stock(path: str, arguments: dict[str, Any], copies: int = 1) -> nn.Module:
    """``copies`` will be made of each layer."""
    from torch_geometric import nn as pyg

    checked = _Arguments.model_validate(arguments).model_dump(exclude_unset=True)
    if copies * checked["num_layers"] > _MOST_LAYERS:
        raise ValueError(f"it would have over {_MOST_LAYERS} layers for all its types")
    return getattr(pyg, STOCK[path])(**checked)


def needs_format_3(arguments: dict[str, Any]) -> bool:
    width = arguments.get("in_channels")
    is_plain = isinstance(width, int) and width > 0
    return not is_plain or "edge_dim" in arguments or "fill_value" in arguments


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
        if first.edge_dim is not None:
            arguments |= {"edge_dim": first.edge_dim, "fill_value": first.fill_value}
    return arguments


def _own_options(activation: object) -> dict[str, Any] | None:
    if not isinstance(activation, nn.Module):
        return None
    names = inspect.signature(type(activation)).parameters
    return {k: v for k, v in vars(activation).items() if k in names and not isinstance(v, str)}
