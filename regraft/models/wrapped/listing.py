"""A graph's edges and types, listed as PyTorch Geometric lists them."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from regraft.graphs.edges import both_ways, sorted_edges, with_every_loop
from regraft.graphs.graph import Graph


@dataclass(frozen=True, eq=False)
class Listing:
    edge_index: Tensor
    edge_weight: Tensor | None = None
    edge_attr: Tensor | None = None
    edge_type: Tensor | None = None
    node_type: Tensor | None = None

    @classmethod
    def of(cls, graph: Graph, device: torch.device) -> Self:
        """With its edges just as it has them."""
        arrays = {name: getattr(graph, name) for name in cls.__dataclass_fields__}
        return cls(
            **{k: torch.tensor(a, device=device) for k, a in arrays.items() if a is not None}
        )

    def like(self, weights: Tensor) -> Self:
        """On their device, and in their precision."""
        moved = {
            name: values.to(weights if values.is_floating_point() else weights.device)
            for name, values in vars(self).items()
            if values is not None
        }
        return replace(self, **moved)


def spelt_out(graph: Graph, directed: bool, self_loops: bool) -> Graph:
    """A conformed graph with every edge that a module gets.

    They are sorted by target, which some of PyG's aggregations need.
    """
    graph = graph if directed else both_ways(graph)
    return sorted_edges(with_every_loop(graph) if self_loops else graph, by_target=True)
