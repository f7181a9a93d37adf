"""Running the user's own module, to see what it answers and what that costs."""

import inspect
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from regraft.errors import InvalidInputError
from regraft.models.devices import is_out_of_memory, seeded
from regraft.models.wrapped.blueprint import Output, call
from regraft.models.wrapped.network import as_logits


@dataclass(frozen=True, eq=False)
class Observation:
    output: Tensor  # [N] or [N, C], on the CPU
    node_width: int
    edge_width: int

    @property
    def kind(self) -> Output:
        rows = self.output.reshape(len(self.output), -1)
        add_up = rows.shape[1] == 1 or bool((rows.sum(dim=1) - 1).abs().max() < 1e-2)
        return "probabilities" if add_up and rows.min() >= 0 and rows.max() <= 1 else "scores"

    @property
    def probabilities(self) -> Tensor:
        return as_logits(self.output, self.kind).softmax(dim=1)


def takes_data(module: nn.Module) -> bool:
    """Whether it is called as in PyG's tutorial: ``forward(data)``."""
    names = list(inspect.signature(module.forward).parameters)
    return names[:1] in (["data"], ["batch"]) or names in (["graph"], ["g"])


def takes_weights(module: nn.Module) -> bool:
    """PyG's own models all have the parameter, and most of them ignore it."""
    has_parameter = "edge_weight" in inspect.signature(module.forward).parameters
    return has_parameter and getattr(module, "supports_edge_weight", True)


def observe(
    module: nn.Module, x: Tensor, edges: Tensor, weights: Tensor | None, seed: int = 0
) -> Observation:
    """In evaluation mode, on its own device. It is left as it was."""
    like, widths = next(module.parameters()), {"node": x.shape[1], "edge": 1}

    def noting(unit: str) -> Any:
        def note(_layer: nn.Module, _inputs: object, output: object) -> None:
            if isinstance(output, Tensor) and output.ndim > 1 and len(output):
                widths[unit] = max(widths[unit], output[0].numel())

        return note

    extra = {}
    if (by_data := takes_data(module)) or takes_weights(module):
        extra["edge_weight"] = None if weights is None else weights.to(like)
    with ExitStack() as undo, torch.no_grad(), seeded(seed, like.device):
        for layer in module.modules():
            undo.callback(setattr, layer, "training", layer.training)
            undo.enter_context(layer.register_forward_hook(noting("node")))
            if hasattr(layer, "register_message_forward_hook"):
                undo.enter_context(layer.register_message_forward_hook(noting("edge")))  # type: ignore[operator]
        try:
            output = call(
                module.eval(), by_data, x.to(like, copy=True), edges.to(like.device), **extra
            )
        except Exception as fault:
            if is_out_of_memory(fault):
                raise
            raise InvalidInputError(
                f"module: forward({'data' if by_data else 'x, edge_index'}) failed on the source, "
                f"whose x has the shape {list(x.shape)}: {fault!r:.300}"
            ) from fault
    return Observation(_checked(output, len(x)), widths["node"], widths["edge"])


def _checked(output: object, nodes: int) -> Tensor:
    if not isinstance(output, Tensor):
        fault = f"a {type(output).__name__}"
    elif output.shape[:1] != (nodes,) or output.ndim > 2 or not output.is_floating_point():
        fault = f"{output.dtype} of the shape {list(output.shape)}"
    elif not output.isfinite().all():
        fault = "numbers that are not finite"
    else:
        return output.float().cpu()
    raise InvalidInputError(
        f"module: forward must return one row of class scores for each of the {nodes} nodes, "
        f"but it returned {fault}"
    )
