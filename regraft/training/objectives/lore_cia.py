"""LoRe-CIA (Wang et al., NeurIPS 2024, as CIA-LRA): CIA without environments.

It aligns nearby nodes of one class, most of all those whose neighbourhoods differ in the other
classes. Unlike in the authors' code, only training nodes are paired or counted as neighbours.
"""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from regraft.graphs.edges import adjacency_matrix
from regraft.graphs.features import row_blocks
from regraft.graphs.graph import Graph
from regraft.models.sparse import SparseMatrix
from regraft.training.objectives.base import Lesson, Loss
from regraft.training.objectives.cia import aligning
from regraft.training.objectives.local_pairs import Pairs, local_pairs

WEIGHT = 0.01
HOPS = 3
_LAYERS = 2
_EPSILON = 0.01
_LEAST_RANGE = 1e-6


def loss(lesson: Lesson) -> Loss:
    lesson.classifier.network.requires_grad_()  # its edge mask too, if it has one
    links, labels = links_of(lesson.graph), lesson.labels
    pairs = local_pairs(links, labels, HOPS, lesson.rng)
    raw = raw_weights(pairs, labels, neighbourhood_labels(links, labels, _LAYERS))
    if not raw.any():
        lesson.warn(
            f"lore-cia has nothing to align, and trains by cross-entropy alone: no two training "
            f"nodes of a class are within {HOPS} hops and differ in their neighbours' classes"
        )
    return aligning(lesson, AmongPairs(pairs, raw, labels, lesson.classifier.device), WEIGHT)


def links_of(graph: Graph) -> sparse.csr_array:
    """``A + I`` as booleans: neither the weight nor the direction of an edge counts."""
    loops = sparse.eye_array(graph.num_nodes, dtype=bool, format="csr")
    return adjacency_matrix(graph, directed=False).astype(bool) + loops


def neighbourhood_labels(links: sparse.csr_array, labels: np.ndarray, layers: int) -> np.ndarray:
    """``[N, C]`` shares of the classes among the labelled nodes at which a random walk ends."""
    shares = (labels[:, None] == np.arange(labels.max() + 1)).astype(np.float32)
    for _ in range(layers):
        shares = links @ shares / np.diff(links.indptr)[:, None]
    return shares / shares.sum(axis=1, keepdims=True).clip(min=1e-30)


def raw_weights(pairs: Pairs, labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """``[P]``: the difference in the other classes, over the hops and that in the pair's own."""
    weights = np.empty(len(pairs.hops))
    for rows in row_blocks(np.broadcast_to(0, (len(weights), shares.shape[1]))):
        one, other = pairs.one[rows], pairs.other[rows]
        gaps = np.abs(shares[one] - shares[other])
        own = gaps[np.arange(len(one)), labels[one]]
        weights[rows] = (gaps.sum(axis=1) - own) / (pairs.hops[rows] * (own + _EPSILON))
    return weights


def rescaled(raw: np.ndarray) -> np.ndarray:
    """One class's weights, from 0 to 1."""
    span = np.ptp(raw)
    return (raw - raw.min()) / span if span >= _LEAST_RANGE else (raw > 0).astype(float)


class AmongPairs:
    """The mean over classes of their pairs' mean ``w ‖z_i - z_j‖²``, or 0 without pairs.

    That is ``tr(Zᵀ L Z)`` for the pairs' Laplacian L: one sparse product, and no sampling.
    """

    def __init__(
        self, pairs: Pairs, raw: np.ndarray, labels: np.ndarray, device: torch.device
    ) -> None:
        weights, of_pair = np.zeros(len(raw)), labels[pairs.one]
        for label in (classes := np.unique(of_pair)):
            own = of_pair == label
            weights[own] = rescaled(raw[own]) / (own.sum() * len(classes))
        upper = sparse.csr_array((weights, (pairs.one, pairs.other)), (len(labels), len(labels)))
        both = upper + upper.T
        laplacian = (sparse.diags_array(both.sum(axis=1)) - both).tocsr()
        self._laplacian = SparseMatrix.from_scipy(laplacian, device, symmetric=True)

    def __call__(self, z: Tensor) -> Tensor:
        return (z * (self._laplacian @ z)).sum()
