"""Cora, CiteSeer and PubMed, with standard and with localised training nodes."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.sparse.linalg import splu

from regraft.graphs.datasets.files import find_file
from regraft.graphs.edges import adjacency_matrix, simplify_edges
from regraft.graphs.formats import from_npz
from regraft.graphs.formats.archives import ArrayArchive
from regraft.graphs.graph import NO_LABEL, Graph

_NODES_PER_CLASS = 20
_CANDIDATES = 10_000  # PubMed's test nodes come after these
_TELEPORT = 0.01
_VECTORS_AT_ONCE = 100


class PageRankSpace:
    """Distances between the candidates' personalised PageRank vectors, without an N × N matrix."""

    def __init__(self, graph: Graph) -> None:
        self._identity = sparse.eye_array(graph.num_nodes, format="csc")
        links = adjacency_matrix(graph, directed=False) + self._identity
        scale = sparse.diags_array(links.sum(axis=1) ** -0.5)
        system = self._identity - (1 - _TELEPORT) * scale @ links @ scale
        # An ordering for symmetric matrices keeps the factors sparse.
        self._factors = splu(system.tocsc(), "MMD_AT_PLUS_A", options={"SymmetricMode": True})
        candidates = np.arange(graph.num_nodes)[:_CANDIDATES]
        batches = np.array_split(candidates, -(-len(candidates) // _VECTORS_AT_ONCE))
        self._squared_lengths = np.concatenate(
            [np.square(self._vectors(batch)).sum(axis=0) for batch in batches]
        )

    def nearest(self, centre: int, among: np.ndarray, count: int) -> np.ndarray:
        # The system is symmetric, so solving it again gives every vector's product with this one.
        products = self._factors.solve(self._vectors(np.array([centre])))[among, 0]
        return among[np.argsort(self._squared_lengths[among] - 2 * products, kind="stable")[:count]]

    def _vectors(self, nodes: np.ndarray) -> np.ndarray:
        """``[N, len(nodes)]``, up to a common factor."""
        return self._factors.solve(self._identity[:, nodes].toarray())


@dataclass(frozen=True, eq=False)
class Planetoid:
    graph: Graph
    y: np.ndarray
    standard: np.ndarray  # this and the next two are masks
    validation: np.ndarray
    test: np.ndarray
    published_samples: np.ndarray | None  # [S, 20 C] rows, from Shift-Robust GNNs (Zhu et al.)

    def biased(self, seed: int) -> np.ndarray:
        """A mask of 20 nodes of each class that lie close together."""
        if self.published_samples is None:
            nodes = self.localised(_NODES_PER_CLASS, np.random.default_rng(seed))
        else:
            nodes = self.published_samples[seed]
        return np.isin(np.arange(len(self.y)), nodes)

    def localised(self, per_class: int, rng: Generator) -> np.ndarray:
        """For each class, the members nearest to a random one: how the published were drawn."""
        members = [np.flatnonzero(self.y[:_CANDIDATES] == c) for c in range(self.y.max() + 1)]
        return np.concatenate(
            [self._space.nearest(rng.choice(nodes), nodes, per_class) for nodes in members]
        )

    def as_source(self, training: np.ndarray) -> Graph:
        """With equally many validation nodes of each class, and none that is trained on.

        `fit` counts held-out labels into the source's class mix. The whole validation set would
        tell Gconda the graph's true mix, where the paper knows only the even one of its sample.
        """
        free = self.validation & ~training
        members = [np.flatnonzero(free & (self.y == c)) for c in range(self.y.max() + 1)]
        fewest = min(map(len, members))
        held_out = np.isin(np.arange(len(self.y)), [nodes[:fewest] for nodes in members])
        return replace(self.graph, train_mask=training, val_mask=held_out)

    def labelled_on(self, mask: np.ndarray) -> Graph:
        return replace(self.graph, y=np.where(mask, self.y, NO_LABEL))

    @cached_property
    def _space(self) -> PageRankSpace:
        return PageRankSpace(self.graph)


@cache
def load_planetoid(data: Path, name: str) -> Planetoid:
    folder = "pubmed" if name == "pubmed" else "planetoid"
    content = find_file(data, folder, f"{name}.npz").read_bytes()
    archive = ArrayArchive(content)
    has_samples = "localized_train" in archive.names
    return Planetoid(
        graph=simplify_edges(from_npz(content), directed=False),
        y=archive.read("y"),
        standard=archive.read("train_mask"),
        validation=archive.read("val_mask"),
        test=archive.read("test_mask"),
        published_samples=archive.read("localized_train") if has_samples else None,
    )
