"""Integrated gradients (Sundararajan et al., 2017) of a version's answer on a neighbourhood.

They follow each network, correction and learner with its weight in the answer, but leave out the
clipping of outliers and the easing of sure opinions. So they only shortlist.
"""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from scipy.special import softmax
from torch import Tensor

from regraft.corrections.adapted import AdaptedClassifier
from regraft.corrections.edges import weighted_views
from regraft.corrections.features import Repair, restandardising
from regraft.corrections.profiles import Profile
from regraft.graphs.features import Features, compact
from regraft.graphs.graph import Graph
from regraft.models.ensemble import UNTAUGHT
from regraft.models.learners import MOST_TABLE_COLUMNS, TableLearners, table_rows
from regraft.models.sparse import SparseMatrix
from regraft.models.tensors import GraphTensors

_STEPS = 4
_NUDGE = 0.05  # of a scaled feature


class Slopes(NamedTuple):
    """Of the class's log-odds, on the path from the baselines to the features."""

    features: sparse.csr_array  # [n, width], by scaled feature, averaged along it
    links: sparse.csr_array  # [n, n], by the log of the weight from column to row, near its end

    @classmethod
    def flat(cls, scaled: Graph) -> "Slopes":
        nodes = scaled.num_nodes
        return cls(sparse.csr_array(scaled.x.shape), sparse.csr_array((nodes, nodes)))


class _Term(NamedTuple):
    weight: float
    logits: Callable[[GraphTensors], Tensor]
    repair: Repair | None
    graph: Graph  # whose edges it hears


@torch.inference_mode(False)
@torch.enable_grad()
def integrated_slopes(
    classifier: AdaptedClassifier,
    profile: Profile | None,
    scaled: Graph,
    start: sparse.csr_array,
    log_p: np.ndarray,
    label: int,
) -> Slopes:
    """``start`` holds the baselines, and ``log_p`` is the ``[C]`` answer that is served."""
    others = np.where(np.arange(len(log_p)) == label, -np.inf, log_p)
    contrast = np.eye(1, len(log_p), label)[0] - softmax(others)
    terms = [term for term in _terms(classifier, profile, scaled) if term.weight]
    features, links = Slopes.flat(scaled)
    for step in range(_STEPS):
        share = (step + 0.5) / _STEPS
        x = compact(share * scaled.x + (1 - share) * start)
        # A user's module may take no edge weights.
        by_link = step == _STEPS - 1 and classifier.architecture.module is None
        for term in terms:
            found = _slopes_at(classifier, term, x, term.weight * contrast, by_link)
            features, links = features + found.features / _STEPS, links + found.links
    return Slopes(features, links)


def count_passes(classifier: AdaptedClassifier, profile: Profile | None, scaled: Graph) -> int:
    """How often an answer goes over the graph."""
    return sum(bool(term.weight) for term in _terms(classifier, profile, scaled))


def _terms(
    classifier: AdaptedClassifier, profile: Profile | None, scaled: Graph
) -> Iterator[_Term]:
    """``AdaptedClassifier.answer_as``, as a weighted sum of logits."""
    network, correction = classifier.network, profile.correction if profile else None
    repair, usual = correction.repair if correction else None, classifier.landmarks.source.moments
    weight = 1.0
    if ensemble := classifier.ensemble:
        (fitted, weight), taught = np.split(ensemble.weights, [len(UNTAUGHT)])
        weight += taught @ [kind.base for kind in ensemble.learners.KINDS]
        units = profile.units if profile and profile.units is not None else usual
        yield _Term(fitted, classifier.fitted.network, None, scaled)
        yield _Term(float(taught.any()), partial(_learnt, classifier, units), repair, scaled)
    if profile and (share := profile.restandardised):
        moments = profile.signature.moments
        yield _Term(weight * share, network, restandardising(moments, usual), scaled)
        weight *= 1 - share
    if correction is None:
        yield _Term(weight, network, None, scaled)
        return
    for trust, view in weighted_views(correction.edge_trust, scaled):
        yield _Term(
            weight * trust * correction.rescoring.terms(view)[0].item(), network, repair, view
        )


def _learnt(classifier: AdaptedClassifier, units: np.ndarray, graph: GraphTensors) -> Tensor:
    """``[1, C]``, with the gradient of the learners' weighted logits."""
    assert classifier.ensemble
    learners, fitted = classifier.ensemble.learners, classifier.fitted.network
    weights = classifier.ensemble.weights[len(UNTAUGHT) :]

    def pooled(each: list[Tensor]) -> Tensor:
        return torch.tensordot(each[0].new_tensor(weights), torch.stack(each), 1)

    if not isinstance(learners, TableLearners):
        return pooled(list(learners.answer(graph, fitted, units, learners.KINDS)))
    row = inspect.unwrap(table_rows)(graph, fitted)  # with its gradient
    with torch.no_grad():  # they work in place, so their slopes are finite differences
        rows = torch.cat([row, row + _NUDGE * torch.eye(row.shape[1], device=row.device)])
        logits = pooled(learners(rows, partial(learners.in_units, rows, units), learners.KINDS))
    return row @ (logits[1:] - logits[0]) / _NUDGE


def _slopes_at(
    classifier: AdaptedClassifier, term: _Term, x: Features, contrast: np.ndarray, by_link: bool
) -> Slopes:
    shape, device = classifier.architecture, classifier.device
    x = term.repair.apply(x) if term.repair else x
    if not isinstance(x, np.ndarray) and (shape.module or shape.width <= MOST_TABLE_COLUMNS):
        x = x.toarray()  # as they would make it, but with a gradient
    given: Tensor | SparseMatrix
    if isinstance(x, np.ndarray):
        given = values = torch.tensor(x, device=device)
    else:
        given = SparseMatrix.from_scipy(x := x.sorted_indices(), device)
        values = given.values
    tensors = replace(classifier.tensors(term.graph), x=given)
    leaves, ends = [values.requires_grad_()], []

    def log_factors(target: Tensor, source: Tensor) -> Tensor:
        ends.extend([target.cpu().numpy(), source.cpu().numpy()])
        leaves.append(torch.zeros(len(target), device=device, requires_grad=True))
        return leaves[-1]

    if by_link:
        tensors = replace(tensors, adjacency=tensors.adjacency.reweighted(log_factors))
    score = term.logits(tensors)[0] @ values.new_tensor(contrast)
    of_values, *of_links = (
        np.nan_to_num(gradient.cpu().numpy(), posinf=0, neginf=0)
        for gradient in torch.autograd.grad(score, leaves, materialize_grads=True)
    )
    features = sparse.csr_array(
        of_values if isinstance(x, np.ndarray) else (of_values, x.indices, x.indptr), x.shape
    )
    if term.repair:
        features.data = features.data / term.repair.scale[features.indices]
    size = (x.shape[0], x.shape[0])
    return Slopes(features, sparse.csr_array((*of_links, tuple(ends)) if ends else size, size))
