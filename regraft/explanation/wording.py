"""A neighbourhood's nodes, values and edges in the caller's own terms."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csgraph

from regraft.explanation.neighbourhood import Neighbourhood
from regraft.explanation.removal import Input
from regraft.explanation.schemas import Drawing, Id, NearbyNode
from regraft.graphs.graph import NO_TYPE, Graph
from regraft.graphs.vocabulary import category_feature
from regraft.models.architecture import Architecture

_DRAWN_NEIGHBOURS = 16
_DRAWN_IN_A_GRAPH = 60
_MOST_LINKS = 300


@dataclass(frozen=True, eq=False)
class Wording:
    """Rows and edges are those of the neighbourhood."""

    shape: Architecture
    whole: Graph
    labels: np.ndarray  # that every node or graph of the whole is given
    near: Neighbourhood
    baselines: np.ndarray

    def input(self, one: Input) -> dict[str, Any]:
        if one.kind == "feature":
            return self._feature(one.at, one.column)
        return self._edge(one.at) if one.kind == "edge" else self._node(one.at)

    def _node(self, row: int) -> dict[str, Any]:
        whole, at = self.whole, self.near.rows[row]
        is_classified = whole.batch is None and (
            whole.predict_mask is None or whole.predict_mask[at]
        )
        hops = self._paths[0][row]
        return {
            "node": self._ids[row],
            "type": _type(whole.node_type, at, self.shape.inputs.node_types),
            "label": self.shape.classes[self.labels[at]] if is_classified else None,
            "hops": int(hops) if np.isfinite(hops) else None,
        }

    def _feature(self, row: int, column: int) -> dict[str, Any]:
        names = self.shape.feature_names
        return {
            "node": self._ids[row],
            "column": column,
            "name": names[column] if names else None,
            "value": _as_sent(self.near.graph.x[row, column]),
            "baseline": _as_sent(self.baselines[column]),
        }

    def _edge(self, edge: int) -> dict[str, Any]:
        graph, is_weighted = self.near.graph, self.whole.edge_weight is not None
        source, target = (self._ids[row] for row in graph.edge_index[:, edge])
        weights = graph.edge_weight if is_weighted else None
        return {
            "source": source,
            "target": target,
            "type": _type(graph.edge_type, edge, self.shape.inputs.edge_types),
            "weight": None if weights is None else _as_sent(weights[edge]),
            "features": {} if graph.edge_attr is None else self._edge_values(graph.edge_attr[edge]),
        }

    def drawing(self, listed: list[Input]) -> Drawing:
        near, (hops, towards_centre) = self.near, self._paths
        edges = [one.at for one in listed if one.kind == "edge"]
        named = [one.at for one in listed if one.kind != "edge"]
        named += near.graph.edge_index[:, edges].T.ravel().tolist()
        if near.centre is None:
            named += near.nodes.tolist() * (len(near.nodes) <= _DRAWN_IN_A_GRAPH)
        else:
            direct = near.nodes[hops[near.nodes] == 1]
            nearest = direct[np.argsort(-near.nearness[direct], stable=True)[:_DRAWN_NEIGHBOURS]]
            named = [near.centre, *named, *nearest.tolist()]
        place: dict[int, int] = {}
        for row in named:
            while row >= 0 and row not in place:
                place[row], row = len(place), int(towards_centre[row])
        ends = near.graph.edge_index[:, near.edges]
        is_drawn = np.isin(ends, list(place)).all(axis=0) & np.not_equal(*ends)
        pairs = np.unique(ends[:, is_drawn], axis=1).T.tolist()
        # Where there are too many, those go first that join a node to the centre.
        pairs.sort(key=lambda pair: not (towards_centre[pair] == pair[::-1]).any())
        return Drawing(
            nodes=[NearbyNode(**self._node(row)) for row in place],
            links=[(place[one], place[other]) for one, other in pairs[:_MOST_LINKS]],
        )

    def _edge_values(self, values: np.ndarray) -> dict[str, float | None]:
        """Of a text column, only the value that the edge has."""
        inputs = self.shape.inputs
        names = inputs.edge_feature_names or [f"edge_attr[{at}]" for at in range(len(values))]
        texts = {
            category_feature(c, v) for c, known in inputs.edge_categories.items() for v in known
        }
        pairs = zip(names, values, strict=True)
        return {name: _as_sent(value) for name, value in pairs if value or name not in texts}

    @cached_property
    def _ids(self) -> list[Id]:
        return self.whole.node_names[self.near.rows].tolist()

    @cached_property
    def _paths(self) -> tuple[np.ndarray, np.ndarray]:
        """Each node's hops from the centre, and the next node on its way there or a negative."""
        nodes = self.near.graph.num_nodes
        if self.near.centre is None:
            return np.full(nodes, np.inf), np.full(nodes, -1)
        links = self.near.links.copy()
        links.indices, links.indptr = links.indices.astype(np.int32), links.indptr.astype(np.int32)
        return csgraph.dijkstra(
            links, indices=self.near.centre, unweighted=True, return_predecessors=True
        )


def _type(types: np.ndarray | None, at: int, names: tuple[str, ...]) -> str | None:
    return None if types is None or types[at] == NO_TYPE else names[types[at]]


def _as_sent(value: float) -> float | None:
    """The shortest number that is read as this float32: 0.1, and not 0.10000000149."""
    return None if np.isnan(value) else float(str(np.float32(value)))
