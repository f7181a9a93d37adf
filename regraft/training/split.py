"""One source graph, with its labelled nodes split into training and held-out ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regraft.errors import InvalidGraphError
from regraft.graphs.graph import NO_LABEL, Graph, disjoint_union

HELD_OUT_SHARE = 0.2


def split_source(graphs: Sequence[Graph], rng: np.random.Generator) -> Graph:
    """Join conformed graphs. Labels outside both masks are removed, so nothing can read them."""
    graph = disjoint_union([_split(graph, rng) for graph in graphs])
    assert graph.y is not None and graph.train_mask is not None and graph.val_mask is not None
    if len(np.unique(graph.y[graph.train_mask])) < 2:
        raise InvalidGraphError("y: the training nodes must have labels of two classes or more")
    if not graph.val_mask.any():
        raise InvalidGraphError(
            "y: no labelled node is left to hold out; label more nodes, or mark some in val_mask"
        )
    return graph


def source_columns(graphs: Sequence[Graph]) -> tuple[int, tuple[str, ...] | None]:
    """The number of features and their names, from the first graph that names them."""
    first = next((graph for graph in graphs if graph.feature_names), graphs[0])
    return first.num_features, first.feature_names


def check_source(graph: Graph) -> np.ndarray:
    """The graph's labels, if it can be a source."""
    if graph.y is None:
        raise InvalidGraphError("y: missing; a source graph needs class numbers, -1 for no label")
    if graph.train_mask is not None and graph.val_mask is not None:
        both = np.flatnonzero(graph.train_mask & graph.val_mask)
        if len(both):
            raise InvalidGraphError(f"val_mask[{both[0]}] is true, but so is train_mask[{both[0]}]")
    return graph.y


def _split(graph: Graph, rng: np.random.Generator) -> Graph:
    y = check_source(graph)
    labelled = y != NO_LABEL
    usable = labelled if graph.train_mask is None else labelled & graph.train_mask
    held_out = _stratified(y, usable, rng) if graph.val_mask is None else labelled & graph.val_mask
    training = usable & ~held_out
    y = np.where(training | held_out, y, NO_LABEL)
    return replace(graph, y=y, train_mask=training, val_mask=held_out)


def _stratified(y: np.ndarray, usable: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    chosen = np.zeros(len(y), dtype=bool)
    for label in np.unique(y[usable]):
        members = rng.permutation(np.flatnonzero(usable & (y == label)))
        count = max(1, round(HELD_OUT_SHARE * len(members))) if len(members) > 1 else 0
        chosen[members[:count]] = True
    return chosen
