"""Labels that have names: their order, and matching them between graphs and to a model."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.graphs.validation import MOST_CLASSES
from regraft.graphs.vocabulary import listed, positions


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
            )
        names = classes if is_positional else numbered(y.max() + 1)
    places = [len(classes) if at is None else at for at in positions(names, classes)]
    matched = np.array([*places, NO_LABEL])[y]
    if matched[row := int(matched.argmax())] == len(classes):
        raise InvalidGraphError(
            f"the label {quoted(names[y[row]])} of {graph.unit} {quoted(graph.ids.item(row))} "
            f"is not one of the model's classes: {listed(classes)}"
        )
    return replace(graph, y=matched, class_names=classes)
