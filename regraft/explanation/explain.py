"""The features, edges and neighbours that decided one answer, as the version serves it."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from regraft.corrections.adapted import AdaptedClassifier
from regraft.corrections.profiles import Profile
from regraft.errors import InvalidInputError, NumericalError, quoted
from regraft.explanation import removal
from regraft.explanation.gradients import Slopes, integrated_slopes
from regraft.explanation.hidden import unshared
from regraft.explanation.neighbourhood import Neighbourhood, neighbourhood_of
from regraft.explanation.schemas import (
    Basis,
    EdgeEffect,
    Explanation,
    FeatureEffect,
    NeighbourEffect,
    Question,
)
from regraft.explanation.shortlist import AGAINST, Shortlist, shortlist
from regraft.explanation.wording import Wording
from regraft.graphs.graph import Graph
from regraft.limits import claim_memory
from regraft.uncertainty.postprocessing import USUAL, Postprocessor

_LEAST_EFFECT = 1e-4  # rounding alone moves log-odds nearly that far
_ROUGH = 0.1  # of probability, between the neighbourhood's answer and the served one
_GRADIENT_COPIES = 4  # times a prediction's memory
_IDS_SHOWN = 3
_NO_GRADIENT = (
    "the wrapped module gives no gradient for its features, so only the nearest inputs were tried"
)


def explain(
    classifier: AdaptedClassifier,
    postprocessor: Postprocessor,
    graph: Graph,
    question: Question,
    *,
    version: int,
    pinned: str | None = None,
    footprint: Callable[[Graph], int] = lambda graph: 0,
) -> Explanation:
    """``graph`` is conformed. ``footprint`` gives the bytes that answering a graph takes."""
    shape, item = classifier.architecture, _find(graph, question.node)
    scaled = classifier.scale(graph)
    profile = classifier.profile_named(pinned) if pinned else classifier.profile_for(scaled)
    served = postprocessor.process(classifier.answer_as(scaled.unmasked(), profile), USUAL)
    label, log_p = int(served.labels[item]), served.log_p[item]

    near = neighbourhood_of(graph, item, shape)
    claim_memory(_GRADIENT_COPIES * footprint(near.graph))
    chosen, notes = _shortlisted(classifier, profile, near, log_p, label, question.top)
    baselines = removal.baselines(classifier, profile)
    variants = chain(
        [near.graph],
        (removal.with_value(near.graph, row, at, baselines[at]) for row, at in chosen.cells),
        (removal.without_edge(near.graph, edge) for edge in chosen.edges),
        (removal.without_node(near.graph, row) for row in chosen.nodes),
    )
    answers = removal.answers(classifier, profile, variants, near.work, footprint)
    intact, without = np.split(removal.log_odds(answers, label), [1])
    by_kind = np.split(intact - without, np.cumsum([len(chosen.cells), len(chosen.edges)]))
    cells, edges, nodes = (
        _ranked(inputs, effects, question.top, float(removal.log_odds(log_p, label)))
        for inputs, effects in zip(chosen[:3], by_kind, strict=True)
    )

    words, probability = Wording(shape, graph, served.labels, near), float(np.exp(log_p[label]))
    named = [row for (row, _), _ in cells] + [row for row, _ in nodes]
    named += near.graph.edge_index[:, [edge for edge, _ in edges]].T.ravel().tolist()
    basis = Basis(
        nodes=len(near.nodes),
        edges=len(near.edges),
        exact=len(near.nodes) == graph.num_nodes or not (near.is_cut or shape.module),
        probability=float(expit(intact[0])),
        inputs=chosen.inputs,
        measured=len(without),
    )
    return Explanation.model_validate(
        {
            "version": version,
            "domain": classifier.domain_of(profile),
            "unit": graph.unit,
            "id": graph.unmasked().ids.item(item),
            "label": shape.classes[label],
            "probability": probability,
            "features": [
                FeatureEffect(**words.feature(row, at, baselines[at]), **effect)
                for (row, at), effect in cells
            ],
            "edges": [EdgeEffect(**words.edge(edge), **effect) for edge, effect in edges],
            "neighbours": [NeighbourEffect(**words.node(row), **effect) for row, effect in nodes],
            "neighbourhood": words.drawing(named),
            "basis": basis,
            "warnings": [
                *graph.warnings,
                *served.warnings,
                *notes,
                *_caveats(graph, item, basis, probability),
            ],
        }
    )


def _find(graph: Graph, asked: str) -> int:
    """An id comes as text, as it does in a URL."""
    ids, unit = graph.unmasked().ids.tolist(), graph.unit
    for at, known in enumerate(ids):
        if str(known) == asked:
            return at
    if (graph.node_ids if unit == "node" else graph.graph_ids) is None:
        hint = f"the {unit}s have no ids, so give a number from 0 to {len(ids) - 1}"
    else:
        hint = f"the ids start with {', '.join(map(quoted, ids[:_IDS_SHOWN]))}"
    whole = "the model classifies whole graphs, and " * (unit == "graph")
    raise InvalidInputError(f"node: {whole}there is no {unit} {quoted(asked)}; {hint}")


def _shortlisted(
    classifier: AdaptedClassifier,
    profile: Profile | None,
    near: Neighbourhood,
    log_p: np.ndarray,
    label: int,
    top: int,
) -> tuple[Shortlist, list[str]]:
    """With its warnings."""
    scaled, notes = classifier.scale(near.graph), []
    baselines = sparse.csr_array(removal.scaled_baselines(classifier, profile)[None])
    start = sparse.csr_array(np.ones((scaled.num_nodes, 1))) @ baselines
    try:
        slopes = integrated_slopes(unshared(classifier), profile, scaled, start, log_p, label)
    except (RuntimeError, NumericalError):
        if classifier.architecture.module is None:
            raise
        slopes = Slopes.flat(scaled)
    chosen = shortlist(classifier, near, scaled, start, slopes, top)
    is_complete = chosen.inputs == sum(map(len, chosen[:3]))
    if classifier.architecture.module and not (slopes.features.count_nonzero() or is_complete):
        notes.append(_NO_GRADIENT)
    return chosen, notes


def _ranked(
    inputs: np.ndarray, effects: np.ndarray, top: int, served_log_odds: float
) -> list[tuple[Any, dict[str, float]]]:
    """The strongest for the class and a few against, each with the fields of its ``Effect``."""
    order = np.argsort(-effects, stable=True)
    supporting, opposing = (order[sign * effects[order] > _LEAST_EFFECT] for sign in (1, -1))
    chances = expit(served_log_odds - effects)
    return [
        (inputs[at].tolist(), {"effect": effects[at], "probability_without": chances[at]})
        for at in (*supporting[:top], *opposing[-min(AGAINST, top) :])
    ]


def _caveats(graph: Graph, item: int, basis: Basis, probability: float) -> list[str]:
    said = []
    if graph.predict_mask is not None and not graph.predict_mask[item]:
        said.append("this node is not among those that are classified, so its answer means little")
    if abs(basis.probability - probability) > _ROUGH:
        said.append(
            f"the effects are rough: they were measured on {basis.nodes} nodes, which alone give "
            f"the class a probability of {basis.probability:.2f}, and not {probability:.2f}"
        )
    return said
