"""A domain's late labels, and the answers that they are scored against."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from regraft.diagnostics.scores import can_score, score
from regraft.errors import InvalidGraphError, InvalidInputError
from regraft.graphs import fields
from regraft.graphs.archives import ArrayArchive, write_arrays
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.graphs.label_values import class_numbers
from regraft.limits import limited
from regraft.schemas import Domain, LateLabels, Measured, Metric, PageRequest, Sampling
from regraft.service.library import Library
from regraft.service.stores.state import ModelState

# These bound the work per domain.
MOST_GUARDING_DOMAINS = 4
_SEARCHED_DOMAINS = 200


class _Arrays:
    """A dataclass of arrays that is stored as one archive."""

    def to_bytes(self) -> bytes:
        return write_arrays(vars(self))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with limited():
            archive = ArrayArchive(data)
            return cls(**{name: archive.read(name) for name in archive.names})


@dataclass(frozen=True, eq=False)
class Answers(_Arrays):
    """What was served for a domain on its arrival, and at the end of its turn."""

    log_p_before: np.ndarray  # [N, C]
    log_p_after: np.ndarray


@dataclass(frozen=True, eq=False)
class Labels(_Arrays):
    classes: np.ndarray  # [N], NO_LABEL where there is none
    selected: np.ndarray  # [N], true where the node was not drawn at random

    @classmethod
    def stored(cls, state: ModelState, domain: Domain) -> Self:
        if data := state.labels(domain.name):
            return cls.from_bytes(data)
        items = domain.graphs or domain.nodes
        return cls(np.full(items, NO_LABEL, np.int16), np.zeros(items, dtype=bool))

    def sampled(self, sampling: Sampling) -> np.ndarray:
        return np.where(self.selected == (sampling == "selected"), self.classes, NO_LABEL)

    def merged(self, late: LateLabels, graph: Graph, names: list[str]) -> "Labels":
        try:
            rows, values = _parse(late, graph, names)
        except InvalidGraphError as fault:
            raise InvalidInputError(str(fault)) from None
        classes, selected = self.classes.copy(), self.selected.copy()
        classes[rows], selected[rows] = values, late.sampling == "selected"
        return Labels(classes, selected)

    def measure(self, metric: Metric, answers: Answers, sampling: Sampling) -> Measured | None:
        labels = self.sampled(sampling)
        if (labels == NO_LABEL).all():
            return None
        return Measured(
            metric=metric,
            before=score(metric, answers.log_p_before, labels),
            after=score(metric, answers.log_p_after, labels),
            labels=int((labels != NO_LABEL).sum()),
        )


def labelled_domains(state: ModelState, library: Library, before: str) -> dict[str, Graph]:
    """The latest few domains ``before`` that one with random labels to be scored by, with those."""
    found: dict[str, Graph] = {}
    earlier = PageRequest(limit=_SEARCHED_DOMAINS, after=before, order="desc")
    for record in state.domains.page(earlier):
        if record.view.status == "done" and record.labels_revision and record.graph_blob:
            labels = Labels.stored(state, record.view).sampled("random").astype(np.int64)
            if can_score(state.model.view.metric, labels):
                found[record.view.name] = replace(library.graph(record.graph_blob), y=labels)
        if len(found) == MOST_GUARDING_DOMAINS:
            break
    return found


def _parse(late: LateLabels, graph: Graph, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    given = {"node_ids": late.node_ids, "graph_ids": late.graph_ids}
    ids = given.pop(key := f"{graph.unit}_ids")
    if wrong := [other for other in given if given[other] is not None]:
        raise InvalidInputError(f"{wrong[0]}: the model classifies {graph.unit}s; give {key}")
    values = class_numbers(late.labels, names)
    if ids is None:
        unit = f"{graph.unit}, unless {key} names some"
        return np.arange(graph.num_items), fields.one_each("labels", values, graph.num_items, unit)
    fields.one_each("labels", values, len(ids), f"entry of {key}")
    named = fields.unique_names(key, ids, len(values), "label")
    return fields.rows_of(key, named, graph.ids), values
