"""Running the user's own module, to see what it answers and what that costs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from regraft.errors import InvalidInputError
from regraft.graphs.graph import Graph
from regraft.models.devices import CPU, is_out_of_memory, seeded
from regraft.models.tensors import on_device
from regraft.models.wrapped.calling import Call, Output
from regraft.models.wrapped.hidden import has_matrix
from regraft.models.wrapped.interface import Interface
from regraft.models.wrapped.listing import Listing
from regraft.models.wrapped.network import dense_copy

_LEAST_TOLERANCE = 1e-3
_NO_WEIGHTS = (
    "; the source has no edge_weight, so if its weights are in edge_attr, pass "
    "inputs={'edge_weight': 'edge_attr'}"
)


@dataclass(frozen=True, eq=False)
class Observation:
    call: Call
    returned: Any
    node_width: int
    edge_width: int
    layers: list[tuple[str, int]]  # those with a matrix as they ran, and the rows that each read
    embedded: list[Tensor]  # what its embeddings were given

    @property
    def kind(self) -> Output:
        rows = self.call.scores(self.returned).float()
        add_up = rows.shape[1] == 1 or bool((rows.sum(dim=1) - 1).abs().max() < 1e-2)
        return "probabilities" if add_up and rows.min() >= 0 and rows.max() <= 1 else "scores"

    @property
    def probabilities(self) -> Tensor:
        """With a row for each node, or for each graph of a set."""
        return self.call.logits(self.returned, self.kind).softmax(dim=1).cpu()

    def differing(self, probabilities: Tensor, tolerance: float = _LEAST_TOLERANCE) -> int:
        """The number of rows."""
        if probabilities.shape != (own := self.probabilities).shape:
            return len(probabilities)
        is_close = (probabilities - own).abs().amax(dim=1) <= max(tolerance, _LEAST_TOLERANCE)
        return int((~is_close).sum())


def call_on(module: nn.Module, interface: Interface, graph: Graph) -> Call:
    """With the edges just as the graph lists them, on the module's device and in its precision."""
    like = next(module.parameters())
    x = dense_copy(on_device(graph.x, CPU)).to(like.device, like.dtype)
    batch = None if graph.batch is None else torch.tensor(graph.batch, device=like.device)
    return Call(interface, x, Listing.of(graph, CPU).like(x), batch)


@contextmanager
def evaluating(module: nn.Module, seed: int = 0) -> Iterator[None]:
    """It is left as it was."""
    with ExitStack() as undo, seeded(seed, next(module.parameters()).device):
        for layer in module.modules():
            undo.callback(setattr, layer, "training", layer.training)
        module.eval()
        yield


def observe(module: nn.Module, interface: Interface, graph: Graph, seed: int = 0) -> Observation:
    call, widths = call_on(module, interface, graph), {"node": graph.num_features, "edge": 1}
    layers: list[tuple[str, int]] = []
    embedded: list[Tensor] = []

    def note_width(unit: str, _layer: nn.Module, _inputs: object, output: object) -> None:
        if isinstance(output, Tensor) and output.ndim > 1 and len(output):
            widths[unit] = max(widths[unit], output[0].numel())

    def note_input(name: str, layer: nn.Module, inputs: tuple[Any, ...]) -> None:
        if inputs and isinstance(first := inputs[0], Tensor):
            if isinstance(layer, nn.Embedding):
                embedded.append(first)
            elif first.ndim == 2 and first.is_floating_point():
                layers.append((name, len(first)))

    with ExitStack() as hooks, torch.no_grad(), evaluating(module, seed):
        for name, layer in module.named_modules():
            hooks.enter_context(layer.register_forward_hook(partial(note_width, "node")))
            if has_matrix(layer):
                hooks.enter_context(layer.register_forward_pre_hook(partial(note_input, name)))
            if register := getattr(layer, "register_message_forward_hook", None):
                hooks.enter_context(register(partial(note_width, "edge")))
        try:
            returned = call.make(module)
        except Exception as fault:
            if is_out_of_memory(fault):
                raise
            given = [*interface.positional, *interface.keywords]
            lacks_weights = "edge_weight" in given and graph.edge_weight is None
            raise InvalidInputError(
                f"module: forward({'data' if interface.takes_data else ', '.join(given)}) failed "
                f"on the source, whose x has the shape {list(graph.x.shape)}: {fault!r:.300}"
                + _NO_WEIGHTS
                * (lacks_weights and "NoneType" in str(fault))
            ) from fault
    return Observation(call, returned, widths["node"], widths["edge"], layers, embedded)
