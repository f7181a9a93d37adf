"""A comparison with the source, as a shift report shows it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regraft.diagnostics.kinds.class_mix import class_mix_score
from regraft.diagnostics.kinds.classifier import OUTPUT_NAMES
from regraft.diagnostics.kinds.reference import Comparison, Reference
from regraft.diagnostics.reading import Reading
from regraft.schemas import KindEvidence, MovedFeature, Resemblance

FEWEST_NODES = 16
_MOST_MOVED = 5
_DIGITS = 4
_LEAST_SKILL = 0.2
# Features that have moved mislead every estimate of the class mix, by about this distance.
_DOUBT_PER_DRIFT = 0.15


class NamedShift(NamedTuple):
    kinds: dict[str, float | None] | None
    evidence: KindEvidence | None
    warnings: list[str]


def name_shift(reading: Reading, reference: Reference | None) -> NamedShift:
    graph = reading.graph
    if graph.num_nodes < FEWEST_NODES:
        return NamedShift(None, None, [f"kinds is null: it needs {FEWEST_NODES} nodes"])
    nodes = graph if graph.batch is None else replace(graph, batch=None, graph_ids=None)
    comparison = reference.compare(nodes, reading.beliefs.mix) if reference else None
    return described(comparison, _class_mix(reading, reference, comparison), graph.feature_names)


def described(
    comparison: Comparison | None, class_mix: float | None, names: Sequence[str] | None
) -> NamedShift:
    """Each kind has the largest of its finer scores."""
    kinds = {"features": None, "structure": None, "class_mix": class_mix}
    if comparison is None:
        why = "the bundle has no shift classifier; fit or wrap the model again"
        return NamedShift(
            _rounded(kinds), None, [f"kinds of features and structure are null: {why}"]
        )
    kinds["features"] = max(comparison.features.values())
    kinds["structure"] = max(comparison.structure.values(), default=None)
    unlinked = ["the kind structure is null: neither this graph nor the source has edges"]
    return NamedShift(
        _rounded(kinds), _evidence(comparison, names), [] if comparison.structure else unlinked
    )


def _class_mix(
    reading: Reading, reference: Reference | None, comparison: Comparison | None
) -> float:
    summary, believed = reading.calibration.summary, reading.beliefs.mix
    labelled = reading.calibration.feature_means.nodes[0]
    if reading.known_mix is not None:
        return class_mix_score(believed, summary.shares, reading.graph.num_items, labelled)
    # Counting a weak model's answers is as noisy as counting the labels of far fewer nodes.
    nodes = reading.graph.num_items * max(summary.skill, _LEAST_SKILL) ** 2
    if reference is None or comparison is None:
        return class_mix_score(believed, summary.shares, nodes, labelled)
    columns, doubt = reference.columns, _DOUBT_PER_DRIFT * comparison.columns.overall
    by_beliefs = class_mix_score(believed, summary.shares, nodes, labelled, doubt)
    if reading.graph.batch is not None:  # a whole graph's class need not show in its nodes' columns
        return by_beliefs
    # Stray edges, or labels that were no fair sample, mislead the beliefs but not the columns.
    return min(
        by_beliefs,
        class_mix_score(comparison.columns.mix, columns.shares, nodes, columns.sizes.sum()),
    )


def _evidence(comparison: Comparison, names: Sequence[str] | None) -> KindEvidence:
    columns, like = comparison.columns, comparison.resemblances
    moved = [
        MovedFeature(
            column=column,
            name=names[column] if names else None,
            score=round(columns.each[column], _DIGITS),
            mean_change=round(columns.means[column], _DIGITS),
        )
        for column in np.argsort(-columns.each, kind="stable")[:_MOST_MOVED].tolist()
    ]
    outputs = (part.round(_DIGITS).tolist() for part in (like.means, like.quantiles, like.scores))
    return KindEvidence(
        features=_rounded(comparison.features),
        structure=_rounded(comparison.structure),
        moved_features=[feature for feature in moved if feature.score > 0],
        transforms={
            name: Resemblance(mean=mean, quantiles=ends, score=None if math.isnan(score) else score)
            for name, mean, ends, score in zip(OUTPUT_NAMES, *outputs, strict=True)
        },
    )


def _rounded(scores: dict) -> dict:
    return {name: score and round(score, _DIGITS) for name, score in scores.items()}
