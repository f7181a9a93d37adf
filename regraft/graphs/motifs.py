"""Generated graphs whose class is a small motif, hung on a larger base that may give it away."""

from dataclasses import replace

import numpy as np

from regraft.graphs.features import compact
from regraft.graphs.graph import Graph

MOTIFS = {
    "cycle": [(0, 1), (1, 2), (2, 3), (3, 4), (4, 0)],
    "house": [(0, 1), (1, 2), (2, 3), (3, 0), (0, 4), (1, 4)],
    "bow tie": [(0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (4, 2)],
}
_MOTIF_NODES = 5
_FEATURES = 4


def motif_graphs(
    count: int, bias: float, rng: np.random.Generator, marked: bool = False
) -> tuple[Graph, np.ndarray, np.ndarray]:
    """The set, each graph's kind of base, and a mask of the edges that lie in a motif.

    A base has its graph's class number with the chance ``bias``. Every feature is 1, unless the
    bases are ``marked``: then their nodes' features spell their kind.
    """
    y = rng.integers(len(MOTIFS), size=count)
    bases = np.where(rng.random(count) < bias, y, (y + rng.integers(1, 3, count)) % len(MOTIFS))
    features, edges, in_motif, start = [], [], [], 0
    for motif, base in zip(np.array(list(MOTIFS))[y], bases, strict=True):
        size = 2 * int(rng.integers(5, 11))
        joint = (rng.integers(_MOTIF_NODES), _MOTIF_NODES + rng.integers(size))
        pairs = np.vstack([MOTIFS[motif], _MOTIF_NODES + _base(base, size, rng), joint])
        x = np.ones((_MOTIF_NODES + size, _FEATURES))
        if marked:
            x[_MOTIF_NODES:, 1:] = np.eye(len(MOTIFS))[base]
        rows = rng.permutation(len(x))
        features.append(x[np.argsort(rows)])
        edges.append(start + rows[pairs])
        in_motif.append(np.arange(len(pairs)) < len(MOTIFS[motif]))
        start += len(x)
    graphs = Graph(
        x=compact(np.vstack(features)),
        edge_index=np.vstack(edges).T.copy(),
        batch=np.repeat(np.arange(count), list(map(len, features))),
        y=y,
        class_names=tuple(MOTIFS),
    )
    return graphs, bases, np.concatenate(in_motif)


def _base(kind: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """``[E, 2]``: a tree, a ladder or a wheel."""
    later = np.arange(1, size)
    if kind == 0:
        return np.column_stack([rng.integers(later), later])
    if kind == 1:
        rails = np.column_stack([later[:-1] - 1, later[:-1] + 1])
        return np.vstack([rails, np.arange(size).reshape(-1, 2)])
    return np.vstack([np.column_stack([ends, later]) for ends in (0 * later, np.roll(later, 1))])


def biased_splits(seed: int = 0) -> dict[str, Graph]:
    """Nine bases in ten give the class away, but for the test split."""
    rng = np.random.default_rng(seed)
    sizes = {"train": (3000, 0.9), "valid": (600, 0.9), "test": (1500, 1 / 3)}
    return {name: motif_graphs(*size, rng)[0] for name, size in sizes.items()}


def drifting_motifs(seed: int = 0, count: int = 600) -> dict[str, Graph]:
    """A labelled source, then domains whose features drift further in offset and in gain.

    The features are noisy hints of the class. A model would learn to ignore mere noise, and then
    have nothing to lose by its drift.
    """
    rng = np.random.default_rng(seed)
    offsets, gains = rng.normal(size=(2, _FEATURES))
    hints = 0.3 * rng.normal(size=(len(MOTIFS), _FEATURES))

    def drawn(size: int, drift: float) -> Graph:
        graphs = motif_graphs(size, 1 / 3, rng)[0]
        assert graphs.y is not None
        noisy = graphs.x + hints[graphs.y[graphs.batch]] + rng.normal(size=graphs.x.shape)
        return replace(graphs, x=compact(noisy * np.exp(0.3 * drift * gains) + drift * offsets))

    drifts = {"1-steady": 0, "2-drifted": 0.5, "3-drifted-more": 1, "4-drifted-back": -1}
    return {"source": drawn(2 * count, 0)} | {n: drawn(count, d) for n, d in drifts.items()}
