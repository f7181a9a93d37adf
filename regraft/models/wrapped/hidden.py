"""The vectors that enter a user's last layer, caught on their way in."""

from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn

from regraft.models.tensors import GraphTensors
from regraft.models.wrapped.calling import Call

# The input of each layer that has a matrix, by its name and number of rows. The latest comes last.
Entering = dict[tuple[str, int], Tensor]


@contextmanager
def watching(module: nn.Module, layers: Container[str | None] | None = None) -> Iterator[Entering]:
    """Without ``layers`` it watches all, and keeps just the latest input of each length."""
    entering: Entering = {}

    def note(name: str, _layer: nn.Module, inputs: tuple[Any, ...]) -> None:
        first = inputs[0] if inputs else None
        if isinstance(first, Tensor) and first.ndim == 2 and first.is_floating_point():
            entering.pop(key := (name, len(first)), None)
            entering[key] = first

    with ExitStack() as hooks:
        for name, layer in module.named_modules():
            if (layers is None or name in layers) and has_matrix(layer):
                watcher = partial(note, "" if layers is None else name)
                hooks.enter_context(layer.register_forward_pre_hook(watcher))
        yield entering


def has_matrix(layer: nn.Module) -> bool:
    weights = layer.parameters(recurse=False)
    return any(nn.parameter.is_lazy(weight) or weight.ndim == 2 for weight in weights)


def hidden_rows(entering: Entering, call: Call, graph: GraphTensors) -> Tensor | None:
    """A row for each node or graph. The narrower rows of some types are padded with zeros."""
    layers, nodes = call.interface.last_layers, graph.num_nodes
    if call.interface.node_types:
        found = [
            (rows, entering[layer, len(rows)])
            for layer, rows in zip(layers, call.members, strict=False)
            if layer is not None and (layer, len(rows)) in entering
        ]
        if not found:
            return None
        hidden = found[0][1].new_zeros(nodes, max(part.shape[1] for _, part in found))
        for rows, part in found:
            hidden[rows, : part.shape[1]] = part
        return hidden
    layer = (layers[0] if layers else None) or ""
    if graph.pooling is None or (layer, graph.pooling.graphs) in entering:
        return entering.get((layer, call.answered))
    return graph.pooling.mean(entering[layer, nodes]) if (layer, nodes) in entering else None
