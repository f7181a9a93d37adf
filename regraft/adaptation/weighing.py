"""The experts' weights, from what each answered before the labels came.

They minimise the pool's log loss on that record, with recent domains counting most, plus a penalty
for leaving the prior. This is follow-the-regularised-leader, for prediction with expert advice. The
loss is convex in the weights, and any one expert alone is among them.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from regraft.graphs.graph import NO_LABEL
from regraft.memory.labelled import LabelledMemory

_FADING = 0.8
# A domain is one draw of the drift, however many labels it has. So it counts as at most this many.
_MOST_LABELS = 50
_LEAST_SHARE = 0.1  # an expert with less is not worth its time in a prediction
_PRECISION = 30.0


def record_of(samples: LabelledMemory, experts: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """``[K, n, C]`` opinions, and the ``[n]`` random labels and weights that they are scored by.

    A learner that did not exist yet is taken to have said what the unlabelled expert did, as
    softly as fits the labels best. Or else a change of meaning would silence the learners too.
    """
    opinions, labels, weights = [], [], []
    for age, sample in enumerate(reversed(samples)):
        rows = np.flatnonzero(sample.labels.evidence != NO_LABEL)
        record = sample.record[:, rows].astype(np.float64)
        if absent := experts - len(record):
            stand_in = _softened(record[-1], sample.classes[rows])
            record = np.concatenate([record, [stand_in] * absent])
        opinions.append(record)
        labels.append(sample.classes[rows])
        weights.append(_FADING**age * min(len(rows), _MOST_LABELS) * sample.shares[rows])
    return np.concatenate(opinions, axis=1), np.concatenate(labels), np.concatenate(weights)


def _softened(opinions: np.ndarray, labels: np.ndarray) -> np.ndarray:
    def loss(factor: float) -> float:
        return -log_softmax(factor * opinions, axis=1)[np.arange(len(labels)), labels].sum()

    return min(np.linspace(1, 0, 11), key=loss) * opinions


def weigh(opinions: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """``[K]``, not negative. With no labels it is the prior."""
    prior = (np.arange(len(opinions)) > 0) / (len(opinions) - 1)  # even, but for the fitted model
    truth = np.eye(opinions.shape[2])[labels] * weights[:, None]

    def loss_and_gradient(trial: np.ndarray) -> tuple[float, np.ndarray]:
        log_p = log_softmax(np.tensordot(trial, opinions, 1), axis=1)
        slopes = np.exp(log_p) * weights[:, None] - truth
        pull = _PRECISION * (trial - prior)
        loss = pull @ (trial - prior) / 2 - (truth * log_p).sum()
        return loss, np.tensordot(opinions, slopes, 2) + pull

    found = minimize(loss_and_gradient, prior, jac=True, bounds=[(0, None)] * len(prior)).x
    if (total := found.sum()) < 1e-3:  # labels that every expert gets wrong would leave no answer
        return 1e-3 * prior
    heard = np.where(found >= _LEAST_SHARE * total, found, 0)
    return heard * total / heard.sum()
