"""Cohen's kappa between the labels at the two ends of edges."""

import numpy as np

from regraft.graphs.edges import spread_edges

_BOOTSTRAP_DRAWS = 200


def edge_kappa(labels: np.ndarray, edges: np.ndarray) -> float | None:
    """1 when neighbours always agree, and 0 when they agree as often as chance would have it.

    ``None`` without edges, or when they all lie within one class.
    """
    ends = labels[spread_edges(edges)]
    if ends.size == 0 or ends.min() == ends.max():
        return None
    return float(_kappa(ends, np.ones((1, ends.shape[1])))[0])


def kappa_gain(
    before: np.ndarray, after: np.ndarray, edges: np.ndarray, rng: np.random.Generator
) -> tuple[float, float]:
    """The rise in kappa between two labellings, and its standard error from a paired bootstrap."""
    # Edges with the same four labels are interchangeable, so only their counts are drawn.
    shape = (1 + max(before.max(), after.max()),) * 4
    codes = np.ravel_multi_index((*before[edges], *after[edges]), shape)
    codes, counts = np.unique(codes, return_counts=True)
    kinds = np.array(np.unravel_index(codes, shape))
    draws = rng.multinomial(counts.sum(), counts / counts.sum(), _BOOTSTRAP_DRAWS)
    weights = np.vstack([counts, draws])
    gains = _kappa(kinds[2:], weights) - _kappa(kinds[:2], weights)
    return float(gains[0]), float(gains[1:].std())


def _kappa(ends: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Kappa of ``[2, E]`` labels under each row of ``[B, E]`` weights, and 0 where undefined."""
    weights = weights / weights.sum(axis=1, keepdims=True)
    observed = weights @ (ends[0] == ends[1])
    shares = np.stack([np.bincount(ends.ravel(), np.tile(row, 2)) / 2 for row in weights])
    chance = np.square(shares).sum(axis=1)
    return (observed - chance) / np.maximum(1 - chance, 1e-6)
