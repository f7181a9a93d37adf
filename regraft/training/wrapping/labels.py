"""A source's labels, for a module that was trained on them elsewhere."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from regraft.errors import InvalidInputError
from regraft.graphs import checks
from regraft.graphs.classes import are_numbers, match_classes, numbered
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.graphs.validation import MOST_CLASSES
from regraft.graphs.vocabulary import listed
from regraft.training.split import check_source

_TELLING_GAIN = 0.1


def with_module_classes(graph: Graph, outputs: int, classes: Sequence[str] | None) -> Graph:
    """``graph`` with ``y`` as the module's output columns, and a name for each."""
    check_source(graph)
    if outputs > MOST_CLASSES:
        raise InvalidInputError(f"module: it has {outputs} outputs; the most is {MOST_CLASSES}")
    if classes is None and graph.class_names and not are_numbers(graph.class_names):
        raise InvalidInputError(
            f"classes: the source's labels are names ({listed(graph.class_names)}); "
            "pass classes=[...] in the order of the module's outputs"
        )
    names = numbered(outputs)
    if classes is not None:
        given = checks.unique_names("classes", list(map(str, classes)), outputs, "module output")
        names = tuple(given.tolist())
    if graph.class_names is None:  # then `y` is what the module was trained on, whatever the names
        graph = match_classes(graph, numbered(outputs))
        return replace(graph, class_names=names)
    return match_classes(graph, names)


def order_warnings(answers: np.ndarray, labels: np.ndarray) -> list[str]:
    """Class names in the wrong order pass every other check, and then misname every answer."""
    known, size = labels != NO_LABEL, max(answers.max(), labels.max()) + 1
    shares = np.zeros((size, size))
    np.add.at(shares, (answers[known], labels[known]), 1 / known.sum())
    accuracy, best = shares.trace(), shares[linear_sum_assignment(shares, maximize=True)].sum()
    if best < accuracy + _TELLING_GAIN:
        return []
    return [
        f"the module is right on {accuracy:.0%} of the held-out nodes, and would be on {best:.0%} "
        "with its outputs in another order; check classes=, and that it was trained on this source"
    ]


def held_out_marked(graph: Graph) -> Graph:
    """Only nodes that the module was not trained on can say how accurate it is."""
    if graph.val_mask is not None:
        return graph
    if graph.train_mask is not None:
        rest = (check_source(graph) != NO_LABEL) & ~graph.train_mask
        if rest.any():
            return replace(graph, val_mask=rest)
    warning = (
        "no val_mask or train_mask says which labelled nodes the module was not trained on. If it "
        "was trained on these, estimates of accuracy will be too high and shifts overstated"
    )
    return replace(graph, warnings=(*graph.warnings, warning))
