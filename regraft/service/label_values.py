"""Late labels, by name or by number, as positions in a model's classes."""

from typing import Any

import numpy as np

from regraft.errors import InvalidInputError, quoted
from regraft.graphs.classes import are_positional
from regraft.graphs.graph import NO_LABEL
from regraft.graphs.items import LONGEST_NAME
from regraft.graphs.validation import MOST_CLASSES
from regraft.graphs.vocabulary import listed, positions
from regraft.limits import claim_memory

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
