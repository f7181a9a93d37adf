"""A graph's edges and types, listed as PyTorch Geometric lists them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from regraft.graphs.edges import both_ways, with_every_loop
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
        arrays = (getattr(graph, name) for name in cls.__dataclass_fields__)
        return cls(*(a if a is None else torch.tensor(a, device=device) for a in arrays))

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
    source, target = (graph := with_every_loop(graph) if self_loops else graph).edge_index
    return graph.with_edges(np.argsort(target * graph.num_nodes + source))
