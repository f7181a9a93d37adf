"""What a wrapped module reads and the generator cannot learn: codes, types and edge features.

Each value is drawn from its column of the real graph on its own, so no record is copied.
"""

from dataclasses import replace

import torch
from torch import Tensor

from regraft.errors import InvalidInputError
from regraft.graphs.features import dense_columns
from regraft.graphs.graph import Graph
from regraft.models.tensors import GraphTensors
from regraft.models.wrapped.blueprint import Blueprint
from regraft.models.wrapped.interface import Interface
from regraft.models.wrapped.listing import Listing


def require_generable(interface: Interface) -> None:
    if interface.node_types:
        raise InvalidInputError(
            "memory: none can be generated for a module that takes dicts of types, since the "
            "generator makes nodes of one type; use random or kcenter, with a source sample"
        )


class Draws:
    def __init__(self, module: Blueprint, scaled: Graph, tensors: GraphTensors, size: int) -> None:
        """For a memory of ``size`` nodes."""
        require_generable(interface := module.as_called)
        self._real, self._self_loops = tensors.listing, module.self_loops
        self._columns = torch.tensor(interface.code_columns)
        self._codes = _drawn(torch.tensor(dense_columns(scaled.x, interface.code_columns)), size)
        types = self._real.node_type if self._real else None
        self._of_nodes = {} if types is None else {"node_type": _drawn(types, size)}

    def with_codes(self, x: Tensor) -> Tensor:
        return x.index_copy(1, self._columns.to(x.device), self._codes.to(x))

    def in_tensors(self, memory: GraphTensors) -> GraphTensors:
        assert isinstance(memory.x, Tensor)
        edges, weights = memory.adjacency.edge_list(self._self_loops)
        listing = Listing(edges, weights, **self._fields(edges.shape[1]))
        return replace(memory, x=self.with_codes(memory.x), listing=listing)

    def with_fields(self, memory: Graph) -> Graph:
        fields = self._fields(memory.num_edges)
        return replace(memory, **{name: fields[name].cpu().numpy() for name in fields})  # type: ignore[arg-type]

    def _fields(self, edges: int) -> dict[str, Tensor]:
        real = {name: getattr(self._real, name, None) for name in ("edge_attr", "edge_type")}
        return self._of_nodes | {k: _drawn(v, edges) for k, v in real.items() if v is not None}


def _drawn(values: Tensor, count: int) -> Tensor:
    shape = (count, *values.shape[1:])
    if not len(values):
        return values.new_zeros(shape)
    return values.gather(0, torch.randint(len(values), shape).to(values.device))
