"""What it is to remove one of a graph's inputs."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from regraft.corrections.adapted import AdaptedClassifier
from regraft.corrections.profiles import Profile
from regraft.graphs.features import compact, dense_columns
from regraft.graphs.graph import Graph
from regraft.models.architecture import Architecture

Kind = Literal["feature", "edge", "neighbour"]


class Input(NamedTuple):
    kind: Kind
    at: int  # a node's row, or an edge's position
    column: int = 0  # of a feature


def without(graph: Graph, removed: Input, baselines: np.ndarray) -> Graph:
    """A feature gets its baseline. A neighbour loses its edges, and leaves a whole graph too."""
    if removed.kind == "feature":
        return _with_value(graph, removed.at, removed.column, baselines[removed.column])
    if removed.kind == "edge":
        return graph.with_edges(np.arange(graph.num_edges) != removed.at)
    if graph.batch is None:
        return graph.with_edges((graph.edge_index != removed.at).all(axis=0))
    return graph.subgraph(np.delete(np.arange(graph.num_nodes), removed.at))


def scaled_baselines(
    classifier: AdaptedClassifier, profile: Profile | None, graph: Graph
) -> np.ndarray:
    """``[width]``: 0 in a mostly empty column, and else the mean of the source or of the domain.

    Where features have drifted, the source's mean is no typical value, but an extreme one. Codes
    have no mean, and get the graph's commonest.
    """
    scaling, found = classifier.scaling, np.zeros(classifier.architecture.width)
    if profile and classifier.domain_of(profile):
        found = np.where(scaling.centre != 0, profile.signature.means, 0)
    for column in code_columns(classifier.architecture):
        values = dense_columns(graph.x, np.array([column]))
        codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        commonest = codes[counts.argmax()] if len(codes) else 0
        found[column] = (commonest - scaling.centre[column]) / scaling.scale[column]
    return found


def baselines(classifier: AdaptedClassifier, profile: Profile | None, graph: Graph) -> np.ndarray:
    """``[F]``: what takes a removed value's place, in the caller's units."""
    scaling, shape = classifier.scaling, classifier.architecture
    values = scaling.centre + scaling.scale * scaled_baselines(classifier, profile, graph)
    values[code_columns(shape)] = values[code_columns(shape)].round()
    return values[: shape.features].astype(np.float32)


def code_columns(shape: Architecture) -> np.ndarray:
    """Those whose values name things for a wrapped module, as for an embedding table."""
    return shape.module.as_called.code_columns if shape.module else np.arange(0)


def _with_value(graph: Graph, row: int, column: int, value: float) -> Graph:
    x = graph.x.copy()
    if isinstance(x, np.ndarray):
        x[row, column] = value
        return replace(graph, x=x)
    entries = slice(*x.indptr[row : row + 2])
    x.data[entries][x.indices[entries] == column] = 0
    if value:
        x = x + sparse.csr_array(([value], ([row], [column])), x.shape, np.float32)
    return replace(graph, x=compact(x))
