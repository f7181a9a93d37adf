"""The features, edges and neighbours that decided one answer, as the version serves it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from regraft.corrections.adapted import AdaptedClassifier
from regraft.corrections.profiles import Profile
from regraft.errors import InvalidInputError, NumericalError, quoted
from regraft.explanation.gradients import Slopes, integrated_slopes
from regraft.explanation.hidden import unshared
from regraft.explanation.neighbourhood import Neighbourhood, neighbourhood_of
from regraft.explanation.occlusion import Occlusion, log_odds
from regraft.explanation.removal import Kind, baselines, code_columns, scaled_baselines
from regraft.explanation.schemas import Basis, Explanation, Question
from regraft.explanation.shortlist import Shortlist, shortlist
from regraft.explanation.wording import Wording
from regraft.graphs.graph import Graph
from regraft.limits import claim_memory
from regraft.uncertainty.postprocessing import USUAL, Postprocessor

_ROUGH = 0.2  # of probability, between the neighbourhood's answer and the served one
_GRADIENT_COPIES = 4  # times a prediction's memory
_IDS_SHOWN = 3
_NO_GRADIENT = (
    "the wrapped module gives no gradient for some features, so only the nearest were tried"
)
_UNCLASSIFIED = "this node is not among those that are classified, so its answer means little"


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
    odds = float(log_odds(log_p, label))

    near = neighbourhood_of(classifier, graph, scaled, item)
    claim_memory(_GRADIENT_COPIES * footprint(near.graph))
    chosen, notes = _shortlisted(classifier, profile, graph, near, log_p, label, question.top)
    usual = baselines(classifier, profile, graph)
    occlusion = Occlusion(classifier, profile, label, odds, usual, footprint)
    ranked, odds_nearby = occlusion.ranked(graph, near, chosen.inputs, question.top)

    words = Wording(shape, graph, served.labels, near, usual)

    def listed(kind: Kind) -> list[dict[str, Any]]:
        return [
            words.input(one)
            | {"effect": effect, "probability_without": expit(odds - effect), "exact": exact}
            for one, effect, exact in ranked
            if one.kind == kind
        ]

    if graph.predict_mask is not None and not graph.predict_mask[item]:
        notes.append(_UNCLASSIFIED)
    if abs(expit(odds_nearby) - expit(odds)) > _ROUGH and not all(one.exact for one in ranked):
        notes.append(
            f"the estimated effects are rough: they come from {len(near.nodes)} nodes, which alone "
            f"give the class a probability of {expit(odds_nearby):.2f}, and not {expit(odds):.2f}"
        )
    return Explanation.model_validate(
        {
            "version": version,
            "domain": classifier.domain_of(profile),
            "unit": graph.unit,
            "id": graph.unmasked().ids.item(item),
            "label": shape.classes[label],
            "probability": float(np.exp(log_p[label])),
            "features": listed("feature"),
            "edges": listed("edge"),
            "neighbours": listed("neighbour"),
            "neighbourhood": words.drawing([one.input for one in ranked]),
            "basis": Basis(
                nodes=len(near.nodes),
                edges=len(near.edges),
                probability=expit(odds_nearby),
                inputs=chosen.among,
                tried=len(chosen.inputs),
            ),
            "warnings": [*graph.warnings, *served.warnings, *notes],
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
    whole: Graph,
    near: Neighbourhood,
    log_p: np.ndarray,
    label: int,
    top: int,
) -> tuple[Shortlist, list[str]]:
    """With its warnings."""
    scaled = near.scale(classifier, near.graph)
    is_wrapped = classifier.architecture.module is not None
    row = sparse.csr_array(scaled_baselines(classifier, profile, whole)[None], dtype=np.float32)
    start = sparse.csr_array(np.ones((scaled.num_nodes, 1), np.float32)) @ row
    try:
        slopes = integrated_slopes(unshared(classifier), profile, scaled, start, log_p, label)
    except (RuntimeError, NumericalError):
        if not is_wrapped:
            raise
        slopes = Slopes.flat(scaled)
    chosen = shortlist(classifier, near, scaled, start, slopes, top)
    has_codes = len(code_columns(classifier.architecture)) > 0
    is_blind = has_codes or (is_wrapped and not slopes.features.count_nonzero())
    return chosen, [_NO_GRADIENT] * (is_blind and len(chosen.inputs) < chosen.among)
