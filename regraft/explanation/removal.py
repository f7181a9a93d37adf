"""Occlusion (Zeiler and Fergus, 2014): an input is removed, and the version is asked again."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from regraft.corrections.adapted import AdaptedClassifier
from regraft.corrections.profiles import Profile
from regraft.graphs.features import compact
from regraft.graphs.graph import Graph, disjoint_union
from regraft.limits import claim_memory

_WORK_AT_ONCE = 16_000


def scaled_baselines(classifier: AdaptedClassifier, profile: Profile | None) -> np.ndarray:
    """``[width]``: 0 in a mostly empty column, and else the mean of the source or of the domain.

    Where features have drifted, the source's mean is no typical value, but an extreme one.
    """
    if profile is None or classifier.domain_of(profile) is None:
        return np.zeros(classifier.architecture.width)
    return np.where(classifier.scaling.centre != 0, profile.signature.means, 0)


def baselines(classifier: AdaptedClassifier, profile: Profile | None) -> np.ndarray:
    """``[F]``: what takes a removed value's place, in the caller's units."""
    scaling = classifier.scaling
    values = scaling.centre + scaling.scale * scaled_baselines(classifier, profile)
    return values[: classifier.architecture.features].astype(np.float32)


def with_value(graph: Graph, row: int, column: int, value: float) -> Graph:
    x = graph.x.copy()
    if isinstance(x, np.ndarray):
        x[row, column] = value
        return replace(graph, x=x)
    entries = slice(*x.indptr[row : row + 2])
    x.data[entries][x.indices[entries] == column] = 0
    if value:
        x = x + sparse.csr_array(([value], ([row], [column])), x.shape, np.float32)
    return replace(graph, x=compact(x))


def without_edge(graph: Graph, edge: int) -> Graph:
    return graph.with_edges(np.arange(graph.num_edges) != edge)


def without_node(graph: Graph, row: int) -> Graph:
    return graph.subgraph(np.delete(np.arange(graph.num_nodes), row))


def log_odds(log_p: np.ndarray, label: int) -> np.ndarray:
    """Unlike a probability, these still move where an answer is all but certain."""
    log_p = log_p.astype(np.float64)
    return log_p[..., label] - logsumexp(np.delete(log_p, label, axis=-1), axis=-1)


def answers(
    classifier: AdaptedClassifier,
    profile: Profile | None,
    variants: Iterable[Graph],
    work_of_one: float,
    footprint: Callable[[Graph], int],
) -> np.ndarray:
    """``[variants, C]`` served log-probabilities, of graphs that each have one item."""
    # A user's module may normalise over all the nodes that it is given.
    at_once = 1 if classifier.architecture.module else max(int(_WORK_AT_ONCE / work_of_one), 1)
    found: list[np.ndarray] = []
    for union in _unions(iter(variants), at_once):
        if not found:  # no later one is larger, and each is freed before the next
            claim_memory(footprint(union))
        found.append(classifier.answer_as(classifier.scale(union), profile))
    return np.concatenate(found)


def _unions(graphs: Iterator[Graph], size: int) -> Iterator[Graph]:
    while some := list(islice(graphs, size)):
        yield disjoint_union(some) if len(some) > 1 else some[0]
