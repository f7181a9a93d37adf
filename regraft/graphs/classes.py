"""Labels that have names: their order, and matching them between graphs and to a model."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from regraft.errors import InvalidGraphError, InvalidInputError, quoted
from regraft.graphs import checks
from regraft.graphs.checks import LONGEST_NAME
from regraft.graphs.graph import MOST_CLASSES, NO_LABEL, Graph
from regraft.graphs.vocabulary import listed, positions
from regraft.limits import claim_memory
from regraft.schemas import LateLabels

_TELLING_LABELS = 50  # among fewer, a class of one is to be expected
_MOST_SPELLINGS = 10 * MOST_CLASSES
_PER_LABEL = 100  # bytes, if all differ


def are_numbers(names: Iterable[str]) -> bool:
    return all(re.fullmatch(r"-?[0-9]{1,18}", name) for name in names)


def numbered(count: int) -> tuple[str, ...]:
    """The names of classes that were given none."""
    return tuple(map(str, range(count)))


def are_positional(classes: Sequence[str]) -> bool:
    """Whether a label that is a number means a position, and not a name such as 1 or 2."""
    return tuple(classes) == numbered(len(classes)) or not are_numbers(classes)


def ordered(names: Iterable[str]) -> tuple[str, ...]:
    """Whole numbers by value, and other names by their characters, as scikit-learn does."""
    distinct = sorted(set(names))
    if len(distinct) > MOST_CLASSES:
        raise InvalidGraphError(
            f"the labels name {len(distinct)} classes, and a model has at most {MOST_CLASSES}"
        )
    return tuple(sorted(distinct, key=int) if are_numbers(distinct) else distinct)


def shared_classes(graphs: Sequence[Graph]) -> tuple[str, ...]:
    """The classes of several sources together. An order that one of them gives for all is kept."""
    named = [graph.class_names for graph in graphs if graph.class_names]
    unnamed = [graph.y for graph in graphs if graph.y is not None and not graph.class_names]
    if not named:
        return numbered(max((y.max() + 1 for y in unnamed), default=0))
    longest = max(named, key=len)
    names = list(longest)
    for more in named:
        names += [name for name, at in zip(more, positions(more, names), strict=True) if at is None]
    if unnamed and not are_numbers(names):
        raise InvalidGraphError(
            f"some sources name their classes ({listed(names)}) and others only number them; "
            "give those class_names"
        )
    names += {str(n) for y in unnamed for n in np.unique(y) if n != NO_LABEL} - set(names)
    return longest if len(names) == len(longest) else ordered(names)


def match_classes(graph: Graph, classes: Sequence[str]) -> Graph:
    """``graph`` with ``y`` as positions in ``classes``.

    A ``y`` without names already is that, unless the classes are named by numbers, such as 1 and 2.
    """
    classes, y, names = tuple(classes), graph.y, graph.class_names
    if y is None or names == classes:
        return graph
    if names is None:
        is_positional = are_positional(classes)
        if is_positional and y[row := int(y.argmax())] >= len(classes):
            raise InvalidGraphError(
                f"y[{row}] is {y[row]}, but the model's classes run from 0 to {len(classes) - 1}"
                + _if_no_label(str(y[row]))
            )
        names = classes if is_positional else numbered(y.max() + 1)
    places = [len(classes) if at is None else at for at in positions(names, classes)]
    matched = np.array([*places, NO_LABEL])[y]
    if matched[row := int(matched.argmax())] == len(classes):
        raise InvalidGraphError(
            f"the label {quoted(names[y[row]])} of {graph.unit} {quoted(graph.ids.item(row))} "
            f"is not one of the model's classes: {listed(classes)}" + _if_no_label(names[y[row]])
        )
    return replace(graph, y=matched, class_names=classes)


def _if_no_label(name: str) -> str:
    return f"; if it means no label, give --no-label {quoted(name)}, or no_label in the layout"


def with_rare_classes_told(sources: list[Graph]) -> list[Graph]:
    """Any text makes a class, be it a typo or a caption. ``sources`` share their class names."""
    labelled = [(graph, graph.y) for graph in sources if graph.y is not None]
    if not labelled:
        return sources
    names, unit = labelled[0][0].class_names or (), labelled[0][0].unit
    counts = np.bincount(np.concatenate([y[y != NO_LABEL] for _, y in labelled]))
    lone = [names[at] for at in np.flatnonzero(counts == 1)]
    if not lone or counts.sum() < _TELLING_LABELS:
        return sources
    if 2 * np.count_nonzero(counts) > counts.sum():
        raise InvalidGraphError(
            f"the labels name {np.count_nonzero(counts)} classes for {counts.sum()} {unit}s, such "
            f"as {listed(lone[:3])}; a label is a class, and not a caption or a measurement; "
            "--label names another column"
        )
    warning = f"just one {unit} has the label {listed(lone)}; if that is a typo, correct it"
    first, *others = sources
    return [replace(first, warnings=(*first.warnings, warning)), *others]


def _class_numbers(labels: list[Any], classes: list[str]) -> np.ndarray:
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
    """The items that late labels are for, and their classes."""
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
    values = _class_numbers(late.labels, names)
    if ids is None:
        if graph.batch is None and len(values) == graph.num_nodes:
            values = graph.of_items(values)
        unit = f"{graph.unit}, unless {key} names some"
        return np.arange(graph.num_items), checks.one_each("labels", values, graph.num_items, unit)
    checks.one_each("labels", values, len(ids), f"entry of {key}")
    named = checks.unique_names(key, ids, len(values), "label")
    if graph.predict_mask is None:
        return checks.rows_of(key, named, graph.ids), values
    rows = checks.rows_of(key, named, graph.node_names)
    counts = graph.predict_mask[rows]
    if (place := checks.first_place(~counts & (values != NO_LABEL))) is not None:
        raise InvalidInputError(
            f"{key}[{place[0]}] is {quoted(named.item(place))}, which is not classified: it is "
            "outside the predict_mask, or of a type that had no labels in the source"
        )
    return graph.predict_mask.cumsum()[rows[counts]] - 1, values[counts]
