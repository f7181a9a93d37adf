"""Any text among a source's labels makes a class, be it a typo, a caption or a measurement."""

from dataclasses import replace

import numpy as np

from regraft.errors import InvalidGraphError
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.graphs.vocabulary import listed

_TELLING_LABELS = 50  # among fewer, a class of one is to be expected


def with_rare_classes_told(sources: list[Graph]) -> list[Graph]:
    """``sources`` share their ``class_names``."""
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
            f"as {listed(lone[:3])}; a label is a class, and not a caption or a measurement"
        )
    warning = f"just one {unit} has the label {listed(lone)}; if that is a typo, correct it"
    first, *others = sources
    return [replace(first, warnings=(*first.warnings, warning)), *others]
