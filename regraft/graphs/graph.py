"""The one graph type. Outside input becomes one through ``validation.graph_from_fields``."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from regraft.graphs.derived import Derived
from regraft.graphs.features import Features, compact, stacked

NO_LABEL = -1


@dataclass(frozen=True, eq=False)
class Graph:
    """N nodes with F features, and E edges. Its arrays are shared and never written to.

    An item is what gets a class: a node, or with ``batch`` a whole graph. Labels and masks are
    by item.
    """

    x: Features  # [N, F] float32, finite, in the layout that `compact` chooses
    edge_index: np.ndarray  # [2, E] int64 row numbers: sources, then targets
    edge_weight: np.ndarray | None = None  # [E] float32, finite and not negative
    node_ids: np.ndarray | None = None  # [N] integers, strings, or objects when mixed
    feature_names: tuple[str, ...] | None = None
    y: np.ndarray | None = None  # int64 class numbers or NO_LABEL
    train_mask: np.ndarray | None = None
    val_mask: np.ndarray | None = None
    warnings: tuple[str, ...] = ()
    class_names: tuple[str, ...] | None = None  # of the numbers in `y`
    # The values of each text column, which has become one feature for each of them.
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    environment: np.ndarray | None = None  # [N] int64, negative for a node that has none
    batch: np.ndarray | None = None  # [N] int64 graph numbers from 0, with no gaps
    graph_ids: np.ndarray | None = None
    # A copy made by `replace` shares each of these, unless the arrays behind it have changed.
    of_features: Derived = field(default_factory=Derived, repr=False)
    of_edges: Derived = field(default_factory=Derived, repr=False)

    def __post_init__(self) -> None:
        edges = self.of_edges.following(
            self.num_nodes, self.edge_index, self.edge_weight, self.batch
        )
        object.__setattr__(self, "of_features", self.of_features.following(self.x))
        object.__setattr__(self, "of_edges", edges)

    @property
    def num_nodes(self) -> int:
        return int(self.x.shape[0])

    @property
    def num_features(self) -> int:
        return int(self.x.shape[1])

    @property
    def num_edges(self) -> int:
        return int(self.edge_index.shape[1])

    @property
    def degrees(self) -> np.ndarray:
        """``[N]`` counts of the edges at each node, in either direction."""
        count = partial(np.bincount, self.edge_index.ravel(), minlength=self.num_nodes)
        return self.of_edges.get("degrees", count)

    @property
    def num_items(self) -> int:
        if (batch := self.batch) is None:
            return self.num_nodes
        return self.of_edges.get("graphs", lambda: int(batch.max()) + 1)

    @property
    def unit(self) -> str:
        return "node" if self.batch is None else "graph"

    @property
    def ids(self) -> np.ndarray:
        """What the caller knows each item by: its id, or else its number."""
        if self.batch is None:
            return self.node_names
        return np.arange(self.num_items) if self.graph_ids is None else self.graph_ids

    @property
    def node_names(self) -> np.ndarray:
        return np.arange(self.num_nodes) if self.node_ids is None else self.node_ids

    def labels_of(self, items: np.ndarray) -> "Graph":
        """Half of a selection: the labels and masks are those of ``items``, the rest unchanged."""
        by_item = ("y", "train_mask", "val_mask", "environment")
        return replace(self, **{name: taken(getattr(self, name), items) for name in by_item})  # type: ignore[arg-type]

    def without_labels(self) -> "Graph":
        return replace(
            self, y=None, train_mask=None, val_mask=None, class_names=None, environment=None
        )

    def with_edges(self, keep: np.ndarray) -> "Graph":
        """The same nodes with the edges that ``keep``, a mask or an index, selects."""
        keep = np.flatnonzero(keep) if keep.dtype == bool else keep
        edges = self.edge_index.take(keep, axis=1)
        return replace(self, edge_index=edges, edge_weight=taken(self.edge_weight, keep))

    def without_edges(self) -> "Graph":
        return self.with_edges(np.zeros(0, dtype=np.int64))

    def subgraph(self, nodes: np.ndarray) -> "Graph":
        """The given distinct rows, in the given order, and the edges among them."""
        new_row = np.full(self.num_nodes, -1)
        new_row[nodes] = np.arange(len(nodes))
        is_kept = new_row >= 0
        inner = self.with_edges(is_kept[self.edge_index[0]] & is_kept[self.edge_index[1]])
        items, batch = nodes, None
        if self.batch is not None:
            items, batch = np.unique(self.batch[nodes], return_inverse=True)
        return replace(
            inner.labels_of(items),
            x=compact(self.x[nodes]),
            edge_index=new_row[inner.edge_index],
            node_ids=taken(self.node_ids, nodes),
            batch=batch,
            graph_ids=taken(self.graph_ids, items),
        )

    def digest(self) -> str:
        """SHA-256 of the features, edges and ids. Labels play no part."""
        x = self.x
        features = [x] if isinstance(x, np.ndarray) else [x.data, x.indices, x.indptr]
        ids = list(map(str, self.ids.tolist()))
        header = [self.num_nodes, self.num_features, self.num_edges, ids]
        digest = hashlib.sha256(json.dumps(header).encode())
        for array in (*features, self.edge_index, self.edge_weight, self.batch):
            if array is not None:
                dtype = np.float32 if array.dtype.kind == "f" else np.int64
                digest.update(np.ascontiguousarray(array, dtype=dtype).data)
        return digest.hexdigest()


def disjoint_union(graphs: Sequence[Graph]) -> Graph:
    """Graphs with the same columns, side by side. Ids are dropped, since they may collide.

    Labels and masks are kept where every graph has them, and environments are not kept.
    """

    def joined(arrays: list[np.ndarray | None]) -> np.ndarray | None:
        present = [array for array in arrays if array is not None]
        return np.concatenate(present) if len(present) == len(graphs) else None

    offsets = np.cumsum([0] + [graph.num_nodes for graph in graphs[:-1]])
    weights = None
    if any(graph.edge_weight is not None for graph in graphs):
        weights = np.concatenate([weights_or_ones(graph) for graph in graphs])
    batch = joined([graph.batch for graph in graphs])
    if batch is not None:
        firsts = np.cumsum([0] + [graph.num_items for graph in graphs[:-1]])
        batch += np.repeat(firsts, [graph.num_nodes for graph in graphs])
    return Graph(
        x=stacked([graph.x for graph in graphs]),
        batch=batch,
        edge_index=np.hstack([g.edge_index + at for g, at in zip(graphs, offsets, strict=True)]),
        edge_weight=weights,
        feature_names=graphs[0].feature_names,
        y=joined([graph.y for graph in graphs]),
        train_mask=joined([graph.train_mask for graph in graphs]),
        val_mask=joined([graph.val_mask for graph in graphs]),
    )


def weights_or_ones(graph: Graph) -> np.ndarray:
    if graph.edge_weight is None:
        return np.ones(graph.num_edges, dtype=np.float32)
    return graph.edge_weight


def taken(array: np.ndarray | None, index: np.ndarray) -> np.ndarray | None:
    return None if array is None else array[index]
