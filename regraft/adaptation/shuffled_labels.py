"""Telling labels that were joined to the wrong items from labels that bring news.

Both contradict the model. But news still depends on the items, through their features or through
the answers that they got, and shuffled labels depend on nothing.
"""

import math

import numpy as np

from regraft.estimation import SURE
from regraft.graphs.graph import NO_LABEL
from regraft.memory.labelled import LabelledSample

_FEWEST_LABELS = 30
_MOST_LABELS = 512
_PERMUTATIONS = 200
_SIGNIFICANCE = 0.01


def seem_shuffled(sample: LabelledSample, skill: float) -> bool:
    """``skill`` is the model's on the source, from 0 at chance to 1."""
    rows = np.flatnonzero(sample.labels.evidence != NO_LABEL)
    rows = np.random.default_rng(0).permutation(rows)[:_MOST_LABELS]
    if len(rows) < _FEWEST_LABELS:
        return False
    p = np.exp(sample.served[rows])
    truth, said = (np.eye(p.shape[1])[c] for c in (sample.classes[rows], p.argmax(axis=1)))
    chance = float(truth.mean(axis=0) @ said.mean(axis=0))
    if chance == 1 or len(np.unique(sample.classes[rows])) == 1:
        return False
    kappa = ((truth * said).sum() / len(rows) - chance) / (1 - chance)
    error = math.sqrt(chance / (1 - chance) / len(rows))
    if kappa + SURE * error > skill / 2:  # so few labels, or so weak a model, prove nothing
        return False
    x = sample.graph.classified.x[rows]
    x = x if isinstance(x, np.ndarray) else x.toarray()
    return not any(_depend(view, truth) for view in (p, x / (x.std(axis=0) + 0.1)))


def _depend(x: np.ndarray, truth: np.ndarray) -> bool:
    """A permutation test of distance covariance (Székely et al., 2007)."""
    gram = x @ x.T
    distances = np.sqrt(np.maximum(gram.diagonal()[:, None] + gram.diagonal() - 2 * gram, 0))
    rng, centred = np.random.default_rng(0), truth - truth.mean(axis=0)
    draws = (rng.permutation(centred) if at else centred for at in range(1 + _PERMUTATIONS))
    found, *by_chance = (-(draw * (distances @ draw)).sum() for draw in draws)
    return bool(np.mean(np.array(by_chance) >= found) < _SIGNIFICANCE)
