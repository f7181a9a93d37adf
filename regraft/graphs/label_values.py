"""Late labels, by name or by number, as positions in a model's classes."""

from typing import Any

import numpy as np

from regraft.errors import InvalidGraphError, InvalidInputError, quoted
from regraft.graphs import fields
from regraft.graphs.classes import are_positional
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.graphs.items import LONGEST_NAME
from regraft.graphs.validation import MOST_CLASSES
from regraft.graphs.vocabulary import listed, positions
from regraft.limits import claim_memory
from regraft.schemas import LateLabels

_MOST_SPELLINGS = 10 * MOST_CLASSES
_PER_LABEL = 100  # bytes, if all differ


def class_numbers(labels: list[Any], classes: list[str]) -> np.ndarray:
    """As for ``y``, a number is a position, unless the classes are named by other numbers."""
    claim_memory(_PER_LABEL * len(labels))
    try:
        distinct = dict.fromkeys(labels)
    except TypeError:
        raise InvalidInputError("labels: expected a flat list of class names or numbers") from None
    if len(distinct) > _MOST_SPELLINGS:
        raise InvalidInputError(
            f"labels: {len(distinct)} differ; the classes are {listed(classes)}"
        )
    is_positional = are_positional(classes)
    places = {at: at for at in range(len(classes))} if is_positional else {}
    by_number: dict[Any, int] = {None: NO_LABEL, NO_LABEL: NO_LABEL, **places}
    names = (str(label)[: LONGEST_NAME + 1] for label in distinct)
    for label, named in zip(distinct, positions(names, classes), strict=True):
        is_name = isinstance(label, str | bool) or (label is not None and not is_positional)
        distinct[label] = named if is_name and named is not None else by_number.get(label)
        if distinct[label] is None:
            numbers = f", or 0 to {len(classes) - 1} by number" if is_positional else ""
            shown = quoted(label[:100] if isinstance(label, str) else label)
            raise InvalidInputError(
                f"labels[{labels.index(label)}] is {shown}, but the model's classes are "
                f"{listed(classes)}{numbers}; null retracts a label"
            )
    return np.fromiter(map(distinct.__getitem__, labels), np.int64, len(labels))


def read_labels(
    late: LateLabels, graph: Graph, classes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The items that they are for, and their classes."""
    try:
        return _rows_and_classes(late, graph, classes)
    except InvalidGraphError as fault:
        raise InvalidInputError(str(fault)) from None


def _rows_and_classes(
    late: LateLabels, graph: Graph, names: list[str]
) -> tuple[np.ndarray, np.ndarray]:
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
