"""Pairs of labelled nodes of one class that lie a few hops apart."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from regraft.graphs.graph import NO_LABEL

MOST_PARTNERS = 200  # drawn by each node, since three hops can reach most of a graph
MOST_PAIRS = 2**18
_MOST_ROOTS = 2**14
_ROOTS_AT_ONCE = 256
_REACHED_AT_ONCE = 2**24


class Pairs(NamedTuple):
    one: np.ndarray  # [P] rows, each lower than its `other`
    other: np.ndarray
    hops: np.ndarray


def local_pairs(
    links: sparse.csr_array, labels: np.ndarray, most_hops: int, rng: np.random.Generator
) -> Pairs:
    """All of them on a small graph, and on a large one those around random nodes.

    ``links`` is boolean and symmetric, with self-loops. Paths may cross unlabelled nodes.
    """
    roots = rng.permutation(np.flatnonzero(labels != NO_LABEL))[:_MOST_ROOTS]
    step = int(np.clip(_REACHED_AT_ONCE // len(labels), 1, _ROOTS_AT_ONCE))
    found, count = [], 0
    for start in range(0, len(roots), step):
        block = roots[start : start + step]
        found.append(_partners(block, hop_counts(links, block, most_hops), labels, rng))
        if (count := count + found[-1].shape[1]) >= MOST_PAIRS:
            break
    listed = np.hstack(found)
    _, once = np.unique(listed[0] * len(labels) + listed[1], return_index=True)
    return Pairs(*listed[:, once])


def hop_counts(links: sparse.csr_array, roots: np.ndarray, most_hops: int) -> sparse.coo_array:
    """``[roots, N]`` lengths of shortest paths, with no entry beyond ``most_hops``."""
    starts = np.arange(len(roots) + 1)
    ball = sparse.csr_array(
        (np.ones(len(roots), bool), roots, starts), (len(roots), links.shape[0])
    )
    balls_holding = ball.astype(np.int8)
    for _ in range(most_hops):
        ball = ball @ links
        balls_holding += ball
    hops = balls_holding.tocoo()
    hops.data = most_hops + 1 - hops.data
    return hops


def _partners(
    roots: np.ndarray, hops: sparse.coo_array, labels: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """``[3, P]``, as in Pairs."""
    root, reached = roots[hops.row], hops.col
    alike = rng.permutation(np.flatnonzero((labels[root] == labels[reached]) & (hops.data > 0)))
    alike = alike[np.argsort(root[alike], kind="stable")]
    turn = np.arange(len(alike)) - root[alike].searchsorted(root[alike])
    kept = alike[turn < MOST_PARTNERS]
    return np.vstack([np.sort([root[kept], reached[kept]], axis=0), hops.data[kept]])
