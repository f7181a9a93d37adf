"""Late labels for a model in the caller's own process."""

from collections.abc import Iterable
from typing import Any, get_args

from regraft.adaptation.stream import Stream
from regraft.errors import check_choice
from regraft.graphs.given_labels import LabelsLike, given_labels
from regraft.schemas import LateLabels, Measured, Report, Sampling


class LabelReceipt(Report):
    name: str  # of the domain
    # By all its labels so far, of the answers on its arrival and at the end of its first turn.
    measured: Measured | None
    measured_selected: Measured | None
    learnt_versions: list[int]  # that learnt from a label which is now retracted or changed
    warnings: list[str]


def add_labels(
    stream: Stream,
    domain: str | None,
    labels: LabelsLike,
    ids: Iterable[Any] | None,
    sampling: Sampling,
) -> LabelReceipt:
    check_choice("sampling", sampling, get_args(Sampling))
    name, shape, metric = stream.held_name(domain), stream.source.architecture, stream.source.metric
    held, given = stream.held(name), given_labels(labels, ids, lambda: shape)
    old, graph = held.labels, held.arrival.graph
    late = LateLabels.model_validate(
        {"labels": given.values, f"{graph.unit}_ids": given.ids, "sampling": sampling}
    )
    stream.set_labels(name, old.merged(late, graph, list(shape.classes)))
    return LabelReceipt(
        name=name,
        measured=held.measured(metric, "random"),
        measured_selected=held.measured(metric, "selected"),
        learnt_versions=held.learners_of_withdrawn(old),
        warnings=list(given.warnings),
    )
