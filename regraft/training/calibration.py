"""Measuring the fitted model on held-out source nodes."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from regraft.adaptation.state import Sample
from regraft.diagnostics.agreement import edge_kappa
from regraft.diagnostics.calibration import Calibration, NoShiftScore, Summary, connectedness
from regraft.diagnostics.class_mix.clusters import Clusters
from regraft.diagnostics.class_mix.feature_means import FeatureMeans
from regraft.diagnostics.scores import accuracy, balanced_accuracy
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
_DONOR_WINDOW = 16  # neighbours that shared one donor could not average its noise away


def calibrate(classifier: Classifier, source: Sample, rng: np.random.Generator) -> Calibration:
    classes, order = len(classifier.architecture.classes), local_order(source.graph, rng)
    twin = unseen_twin(classifier, source, order)
    rows = order[source.labels[order] != NO_LABEL]
    log_p, y = classifier.log_probabilities(twin).astype(np.float64), source.labels[rows]
    shares, answers = np.bincount(y, minlength=classes) / len(y), log_p[rows].argmax(axis=1)
    held_out = int((source.held_out_labels != NO_LABEL).sum())
    # Without its edges too, so that a source that has no lone nodes still shows what they score.
    bare = twin.with_edges(np.zeros(twin.num_edges, dtype=bool))
    sharpness, offsets = _recalibration(
        np.vstack([log_p[rows], classifier.log_probabilities(bare)[rows]]),
        np.vstack([connectedness(twin)[rows], connectedness(bare)[rows]]),
        np.tile(y, 2),
        held_out,
    )
    factors = np.exp(connectedness(twin) @ sharpness)[:, None]
    chance = 1 / np.count_nonzero(shares)
    summary = Summary(
        class_shares=tuple(shares),
        edge_kappa=label_kappa(source.graph, source.labels),
        held_out_nodes=held_out,
        accuracy=accuracy(answers, y),
        confidence=softmax(factors * log_p + offsets, axis=1)[rows].max(axis=1).mean(),
        skill=(balanced_accuracy(answers, y) - chance) / (1 - chance),
        sharpness=(sharpness[0], sharpness[1]),
        class_offsets=tuple(offsets),
        no_shift=_no_shift_scores(log_p[order], shares, rng)
        if held_out >= _SMALLEST_SAMPLE
        else (),
        baseline_error=_baseline_error(log_p[rows], y, held_out, rng),
    )
    means = FeatureMeans.learn(classifier.scaling.apply(source.graph.x)[rows], y, classes, rng)
    return Calibration(summary, Clusters.learn(log_p[rows], y), means)


def label_kappa(graph: Graph, labels: np.ndarray) -> float | None:
    edges = graph.edge_index[:, (labels[graph.edge_index] != NO_LABEL).all(axis=0)]
    return edge_kappa(labels, edges) if edges.shape[1] >= _FEWEST_LABELLED_EDGES else None


def unseen_twin(classifier: Classifier, source: Sample, order: np.ndarray) -> Graph:
    """The source's edges, with every node's features taken from a held-out node of its class.

    In the source itself, held-out nodes hear from neighbours whose labels the model has learnt by
    heart, and so score far better than a new graph would. Donors are near by in ``order``, which
    keeps what neighbours have in common. An unlabelled node counts as its predicted class.
    """
    graph, held_out = source.graph, source.held_out_labels[order]
    classes = source.labels
    if (classes == NO_LABEL).any():
        guesses = classifier.log_probabilities(graph).argmax(axis=1)
        classes = np.where(classes == NO_LABEL, guesses, classes)
    rows = np.arange(graph.num_nodes)
    for label in np.unique(held_out[held_out != NO_LABEL]):
        donors = order[held_out == label]
        takers = order[(classes[order] == label) & (held_out == NO_LABEL)]
        nearest = np.linspace(0, len(donors), len(takers), endpoint=False).astype(int)
        rows[takers] = donors[(nearest + np.arange(len(takers)) % _DONOR_WINDOW) % len(donors)]
    return replace(graph, x=compact(graph.x[rows]))


def _recalibration(
    log_p: np.ndarray, kinds: np.ndarray, y: np.ndarray, held_out: int
) -> tuple[np.ndarray, np.ndarray]:
    """The sharpness and class offsets that best predict ``y``, under a unit normal prior."""
    truth = np.eye(log_p.shape[1])[y]

    def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        sharpened = np.exp(kinds @ values[:2])[:, None] * log_p
        log_q = log_softmax(sharpened + values[2:], axis=1)
        slope = (np.exp(log_q) - truth) / len(y)
        loss = -(log_q * truth).sum() / len(y) + values @ values / (2 * held_out)
        gradient = np.append((slope * sharpened).sum(axis=1) @ kinds, slope.sum(axis=0))
        return loss, gradient + values / held_out

    start = np.zeros(2 + log_p.shape[1])
    best = minimize(loss_and_gradient, start, jac=True, bounds=[(-5, 5)] * len(start)).x
    return best[:2], best[2:]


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


def _baseline_error(
    log_p: np.ndarray, y: np.ndarray, held_out: int, rng: np.random.Generator
) -> float:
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
