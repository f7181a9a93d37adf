"""Measuring the fitted model on held-out source nodes."""

import math

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from regraft.adaptation.state import Sample
from regraft.diagnostics.accuracy import confidence
from regraft.diagnostics.agreement import edge_kappa
from regraft.diagnostics.calibration import Calibration, NoShiftScore
from regraft.graphs.graph import NO_LABEL
from regraft.graphs.sampling import local_order
from regraft.models.classifier import Classifier
from regraft.models.transport import label_distance

_FEWEST_LABELLED_EDGES = 20
_SMALLEST_SAMPLE = 16
_LARGEST_SAMPLE = 4096
_RESAMPLES = 60
_BLOCK = 4


def calibrate(classifier: Classifier, source: Sample, rng: np.random.Generator) -> Calibration:
    graph = source.graph
    labels = np.maximum(source.training_labels, source.held_out_labels)
    counts = np.bincount(labels[labels != NO_LABEL], minlength=len(classifier.architecture.classes))
    shares = counts / counts.sum()
    edges = graph.edge_index[:, (labels[graph.edge_index] != NO_LABEL).all(axis=0)]
    order = local_order(graph, rng)
    held_out = order[source.held_out_labels[order] != NO_LABEL]
    log_p, y = classifier.log_probabilities(graph)[held_out], labels[held_out]
    temperature = _temperature(log_p, y)
    return Calibration(
        class_shares=tuple(shares),
        edge_kappa=edge_kappa(labels, edges) if edges.shape[1] >= _FEWEST_LABELLED_EDGES else None,
        held_out_nodes=len(y),
        held_out_accuracy=(log_p.argmax(axis=1) == y).mean(),
        held_out_confidence=confidence(log_p, temperature),
        temperature=temperature,
        no_shift=_no_shift_scores(log_p, shares, rng),
    )


def _temperature(log_p: np.ndarray, y: np.ndarray) -> float:
    def loss(log_temperature: float) -> float:
        return -log_softmax(log_p / math.exp(log_temperature), axis=1)[np.arange(len(y)), y].mean()

    return math.exp(minimize_scalar(loss, bounds=(-1.5, 1.5), method="bounded").x)


def _no_shift_scores(
    log_p: np.ndarray, shares: np.ndarray, rng: np.random.Generator
) -> tuple[NoShiftScore, ...]:
    """Neighbours' errors go together, so runs of ``log_p``, in local order, are drawn whole."""
    largest = min(len(log_p), _LARGEST_SAMPLE)
    if largest < _SMALLEST_SAMPLE:
        return ()
    scores = []
    for size in np.unique(np.geomspace(_SMALLEST_SAMPLE, largest, 6).round().astype(int)):
        starts = rng.integers(len(log_p), size=(_RESAMPLES, -(-size // _BLOCK), 1))
        samples = (starts + np.arange(_BLOCK)).reshape(_RESAMPLES, -1)[:, :size] % len(log_p)
        w1 = np.array([label_distance(log_p[rows], shares) for rows in samples])
        scores.append(NoShiftScore(nodes=size, mean=w1.mean(), deviation=w1.std(ddof=1)))
    return tuple(scores)
