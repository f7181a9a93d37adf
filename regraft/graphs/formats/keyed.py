"""A graph's keys become a draft, with what a layout leaves out of them or asks for."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from regraft.errors import InvalidGraphError
from regraft.graphs import checks
from regraft.graphs.formats.archives import ArrayArchive
from regraft.graphs.formats.npz import from_archive
from regraft.graphs.graph import Graph
from regraft.graphs.omissions import with_blanked_labels, without_ignored_keys
from regraft.graphs.tables.draft import Draft, Reading, Title, without_features
from regraft.graphs.validation import CSR_KEYS, check_features, graph_from_fields, sort_names


def of_keys(
    given: Mapping[str, Any],
    reading: Reading,
    warnings: tuple[str, ...] = (),
    validate: Callable[[dict[str, Any]], Graph] | None = None,
    nodes: int | None = None,
) -> Draft:
    """``nodes`` is their number, where neither features nor ids show it."""
    layout = reading.layout
    fields = without_ignored_keys(given, layout)
    if reading.labels:
        fields = with_blanked_labels(fields, layout.no_label)
    if is_bare := _lacks_features([key for key in fields if fields[key] is not None]):
        if not layout.structural:
            raise InvalidGraphError(
                f"x: the features are missing; give either x or {', '.join(CSR_KEYS)}, or fit "
                "with --structural"
            )
        fields["x"] = np.ones((check_features("x", (nodes or _node_count(fields), 1))), np.float32)
    if validate:
        graph = validate(fields)
    else:
        graph = graph_from_fields(fields, labels=reading.labels, warnings=warnings)
    return with_titles(Draft(without_features(graph) if is_bare else graph), given)


def of_archive(data: bytes, reading: Reading) -> Draft:
    archive, layout = ArrayArchive(data), reading.layout
    if not (layout.ignore or layout.no_label or _lacks_features(archive.names)):
        return with_titles(Draft(from_archive(archive, reading.labels)), archive.names)
    names = list(without_ignored_keys(dict.fromkeys(archive.names), layout))
    keys, warnings = sort_names(names, reading.labels)
    counted = ["y"] if "y" in names and _lacks_features(names) else []
    return with_titles(
        of_keys(archive.read_all({*keys, *counted}), reading, warnings), archive.names
    )


def with_titles(draft: Draft, keys: Collection[Any]) -> Draft:
    """What a layout may name in it."""
    graph, known = draft.graph, {title.name for title in draft.titles}
    names = (*map(str, keys), *(graph.feature_names or ()), *(graph.edge_feature_names or ()))
    titles = (Title("", "", name, name, None) for name in names if name not in known)
    return replace(draft, titles=(*draft.titles, *titles))


def _lacks_features(keys: Collection[str]) -> bool:
    return not any(key in keys for key in ("x", *CSR_KEYS))


def _node_count(fields: Mapping[str, Any]) -> int:
    for key in ("node_ids", "batch", "y"):
        if fields.get(key) is not None:
            return checks.names(key, fields[key]).size
    key = "edges" if "edges" in fields else "edge_index"
    return int(checks.integers(key, fields.get(key, [])).max(initial=-1)) + 1
