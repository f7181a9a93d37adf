"""Measuring the fitted model on held-out source nodes."""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from regraft.adaptation.state import Sample
from regraft.diagnostics.accuracy import confidence
from regraft.diagnostics.agreement import edge_kappa
from regraft.diagnostics.calibration import Calibration, NoShiftScore
from regraft.diagnostics.scores import accuracy
from regraft.diagnostics.shift import stabilised
from regraft.graphs.graph import NO_LABEL, Graph, compact
from regraft.graphs.sampling import local_order
from regraft.models.classifier import Classifier
from regraft.models.transport import label_distance

_FEWEST_LABELLED_EDGES = 20
_SMALLEST_SAMPLE = 16
_LARGEST_SAMPLE = 4096
_RESAMPLES = 60
_BLOCK = 8


def calibrate(classifier: Classifier, source: Sample, rng: np.random.Generator) -> Calibration:
    graph = source.graph
    labels = np.maximum(source.training_labels, source.held_out_labels)
    counts = np.bincount(labels[labels != NO_LABEL], minlength=len(classifier.architecture.classes))
    shares = counts / counts.sum()
    edges = graph.edge_index[:, (labels[graph.edge_index] != NO_LABEL).all(axis=0)]
    order = local_order(graph, rng)
    unseen = unseen_twin(classifier, source, order)
    log_p = classifier.log_probabilities(unseen)[order]
    labelled = labels[order] != NO_LABEL
    scored, y = log_p[labelled], labels[order][labelled]
    temperature = _temperature(scored, y)
    held_out_nodes = int((source.held_out_labels != NO_LABEL).sum())
    return Calibration(
        class_shares=tuple(shares),
        edge_kappa=edge_kappa(labels, edges) if edges.shape[1] >= _FEWEST_LABELLED_EDGES else None,
        held_out_nodes=held_out_nodes,
        accuracy=accuracy(scored.argmax(axis=1), y),
        confidence=confidence(scored, temperature),
        temperature=temperature,
        no_shift=_no_shift_scores(log_p, shares, rng) if held_out_nodes >= _SMALLEST_SAMPLE else (),
        baseline_error=_baseline_error(scored, y, held_out_nodes, rng),
    )


def unseen_twin(classifier: Classifier, source: Sample, order: np.ndarray) -> Graph:
    """The source's edges, with every node's features taken from a held-out node of its class.

    In the source itself, held-out nodes hear from neighbours whose labels the model has learnt by
    heart, and so score far better than a new graph would. Donors are near by in ``order``, which
    keeps what neighbours have in common. An unlabelled node counts as its predicted class.
    """
    graph, held_out = source.graph, source.held_out_labels[order]
    classes = np.maximum(source.training_labels, source.held_out_labels)
    if (classes == NO_LABEL).any():
        guesses = classifier.log_probabilities(graph).argmax(axis=1)
        classes = np.where(classes == NO_LABEL, guesses, classes)
    rows = np.arange(graph.num_nodes)
    for label in np.unique(held_out[held_out != NO_LABEL]):
        donors = order[held_out == label]
        takers = order[(classes[order] == label) & (held_out == NO_LABEL)]
        rows[takers] = donors[np.linspace(0, len(donors), len(takers), endpoint=False).astype(int)]
    return replace(graph, x=compact(graph.x[rows]))


def _temperature(log_p: np.ndarray, y: np.ndarray) -> float:
    def loss(log_temperature: float) -> float:
        return -log_softmax(log_p / math.exp(log_temperature), axis=1)[np.arange(len(y)), y].mean()

    return math.exp(minimize_scalar(loss, bounds=(-1.5, 1.5), method="bounded").x)


def _no_shift_scores(
    log_p: np.ndarray, shares: np.ndarray, rng: np.random.Generator
) -> tuple[NoShiftScore, ...]:
    largest = min(len(log_p), _LARGEST_SAMPLE)
    scores = []
    for size in np.unique(np.geomspace(_SMALLEST_SAMPLE, largest, 6).round().astype(int)):
        samples = _block_samples(len(log_p), size, rng)
        w1 = np.array([label_distance(log_p[rows], shares) for rows in samples])
        spread = stabilised(w1).std(ddof=1)
        scores.append(NoShiftScore(nodes=size, median=float(np.median(w1)), spread=spread))
    return tuple(scores)


def _baseline_error(log_p: np.ndarray, y: np.ndarray, held_out: int, rng: np.random.Generator) -> float:
    """How much Ŵ1 owes to which nodes were held out.

    Each sample is set against its own class shares, since the source's are known from all labels.
    """
    w1 = [
        label_distance(log_p[rows], np.bincount(y[rows], minlength=log_p.shape[1]) / len(rows))
        for rows in _block_samples(len(y), min(held_out, _LARGEST_SAMPLE), rng)
    ]
    return float(stabilised(np.array(w1)).std(ddof=1))


def _block_samples(count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """``[resamples, size]`` rows. Neighbours' errors go together, so runs are drawn whole."""
    starts = rng.integers(count, size=(_RESAMPLES, -(-size // _BLOCK), 1))
    return (starts + np.arange(_BLOCK)).reshape(_RESAMPLES, -1)[:, :size] % count
