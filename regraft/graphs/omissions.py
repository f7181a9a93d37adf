"""What a layout takes out of a graph's arrays: ignored fields, and the values for no label."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from regraft.errors import InvalidGraphError
from regraft.graphs import checks
from regraft.graphs.features import compact
from regraft.graphs.graph import FIELDS, NO_LABEL, Graph
from regraft.graphs.validation import KEYS
from regraft.graphs.vocabulary import folded
from regraft.layout import Layout

# A table's column that is ignored may well have the name of one of the others.
_OPTIONAL = (
    *("edge_weight", "train_mask", "val_mask", "predict_mask", "environment"),
    *(name for name in FIELDS if FIELDS[name].ignorable),
)


def ignored_fields(layout: Layout) -> set[str]:
    """With the fields that name their columns or values."""
    named = set(map(folded, layout.ignore))
    return {name for name in _OPTIONAL if name in named or FIELDS[name].names_of in named}


def without_ignored_keys(given: Mapping[str, Any], layout: Layout) -> dict[str, Any]:
    """Before validation, so that a fault in one of them does not count."""
    fields, others = ignored_fields(layout), set(map(folded, layout.ignore)) - KEYS.keys()
    return {
        key: given[key] for key in given if key not in fields and folded(str(key)) not in others
    }


def without_ignored(graph: Graph, layout: Layout) -> Graph:
    """Without those fields, and without the features of those names."""
    if not layout.ignore:
        return graph
    fields, named = ignored_fields(layout), set(map(folded, layout.ignore))
    changes: dict[str, Any] = dict.fromkeys(fields)
    for field, titles in (("x", "feature_names"), ("edge_attr", "edge_feature_names")):
        names, values = getattr(graph, titles) or (), getattr(graph, field)
        kept = [at for at, name in enumerate(names) if folded(name) not in named]
        if len(kept) == len(names) or field in fields or not values.shape[1]:
            continue
        if not kept and field == "x":
            raise InvalidGraphError("x: --ignore leaves it no feature")
        values = compact(values[:, kept]) if field == "x" else values[:, kept]
        changes |= {
            field: values if kept else None,
            titles: tuple(names[at] for at in kept) or None,
        }
    faults = {name: fault for name, fault in graph.faults.items() if name not in fields}
    return replace(graph, faults=faults, **changes)


def with_blanked_labels(given: Mapping[str, Any], no_label: Sequence[str]) -> dict[str, Any]:
    """``no_label`` holds names of classes if they have any, and otherwise numbers in ``y``."""
    if not no_label or given.get("y") is None:
        return dict(given)
    y, blanks = checks.numbers("y", given["y"], gaps=True).astype(np.float64), []
    names = given.get("class_names")
    names = [] if names is None else checks.names("class_names", names).ravel().tolist()
    for value in no_label:
        with suppress(ValueError):
            blanks.append(float(value))
    is_blank = np.isin(y, blanks) | (np.isnan(y) & np.isnan(blanks).any())
    is_named = np.isin(y, np.arange(len(names)))
    y[is_blank & ~is_named] = NO_LABEL
    unwanted = set(map(folded, no_label))
    is_kept = np.array([folded(str(name)) not in unwanted for name in names], bool)
    y[is_named] = np.where(is_kept, is_kept.cumsum() - 1, NO_LABEL)[y[is_named].astype(np.int64)]
    kept = [name for name, stays in zip(names, is_kept, strict=True) if stays]
    return {**given, "y": y, "class_names": kept or None}
