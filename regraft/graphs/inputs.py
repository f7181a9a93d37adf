"""What a model reads beside features and edges: learnt from its sources, and matched in a graph."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs.classes import numbered
from regraft.graphs.features import Features, first_gap, widened
from regraft.graphs.graph import FIELDS, MOST_TYPES, NO_LABEL, NO_TYPE, Graph
from regraft.graphs.vocabulary import column_order, listed, positions
from regraft.limits import claim_memory
from regraft.schemas import Inputs

_TIMES = ("time", "edge_time")
# Each field that a model may do without, with the field of its names.
_NAMED = {
    "edge_attr": "edge_feature_names",
    "edge_type": "edge_type_names",
    "node_type": "node_type_names",
}


def learn_inputs(
    sources: Sequence[Graph], multigraph: bool = False, allow_missing: bool = False
) -> Inputs:
    for graph in sources:
        require_readable(graph, FIELDS.keys() - _TIMES)
    described = [graph for graph in sources if graph.edge_attr is not None and graph.num_edges]
    first = min(described, key=lambda graph: not graph.edge_feature_names, default=None)
    node_types = _type_names(sources, "node_type")
    return Inputs(
        edge_features=first.present()["edge_attr"].shape[1] if first else 0,
        edge_feature_names=first.edge_feature_names if first else None,
        edge_categories=dict(first.edge_categories) if first else {},
        edge_types=_type_names(sources, "edge_type"),
        node_types=node_types,
        classified_types=_labelled_types(sources, node_types),
        missing=allow_missing or any(_gap(graph) for graph in sources),
        multigraph=multigraph,
    )


def match_inputs(graph: Graph, inputs: Inputs) -> Graph:
    """With the fields that the model reads, in its order, and without the others."""
    if graph.faults or inputs.fields or any(getattr(graph, n) is not None for n in _IGNORABLE):
        graph = _matched(graph, inputs)
    if not inputs.missing and (gap := _gap(graph)):
        raise InvalidGraphError(
            f"{gap} is missing (NaN, null or empty), and the model's source had no missing value; "
            "fill it in, or fit with --missing allow (in Python, missing='allow')"
        )
    return graph if graph.predict_mask is None else _masked(graph, graph.predict_mask)


def lacks_a_type(
    types: np.ndarray | None, names: Sequence[str] | None, known: Sequence[str]
) -> bool:
    if types is None or names is None:
        return False
    return bool(set(known) - {names[at] for at in np.unique(types[types != NO_TYPE])})


def with_absent(
    x: Features, names: tuple[str, ...], expected: Sequence[str]
) -> tuple[Features, tuple[str, ...]]:
    """The columns of a type that does not occur may not come at all, and are then missing."""
    absent = tuple(sorted(set(expected) - set(names)))
    claim_memory(12 * x.shape[0] * len(absent))
    gaps = np.full((x.shape[0], len(absent)), np.nan, np.float32)
    return np.hstack([x, gaps]) if isinstance(x, np.ndarray) else widened(x, gaps), names + absent


def require_readable(graph: Graph, fields: Container[str]) -> None:
    for name, fault in graph.faults.items():
        if name in fields:
            raise InvalidGraphError(fault)


_IGNORABLE = (*_TIMES, *_NAMED, *_NAMED.values())


def _matched(graph: Graph, inputs: Inputs) -> Graph:
    read = inputs.fields
    require_readable(graph, ("predict_mask", *read, *(_NAMED[name] for name in read)))
    given = {*graph.present(), *graph.faults}
    changes: dict[str, Any] = dict.fromkeys(_IGNORABLE) | {"faults": {}, "edge_categories": {}}
    said = [
        f"{name} is ignored: only --by reads it, to cut a stream"
        for name in _TIMES
        if name in given
    ]
    for name, names in _NAMED.items():
        if FIELDS[name].per == "edge" and not graph.num_edges:
            continue
        if name not in read:
            said += [f"{name} is ignored: the model was made without it"] * (name in given)
        elif name not in given:
            said.append(f"{name} is missing: the model reads it, and answers worse without it")
        elif name == "edge_attr":
            changes |= {name: _edge_columns(graph, inputs), names: inputs.edge_feature_names}
        else:
            known = getattr(inputs, f"{name}s")
            types, unknown = _types(graph, name, known)
            changes |= {name: types, names: known}
            if unknown:
                said.append(f"{name}: the model never saw {listed(unknown)}, which counts as none")
    types = changes["node_type"]
    if inputs.classified_types and graph.predict_mask is None and types is not None:
        wanted = [inputs.node_types.index(name) for name in inputs.classified_types]
        if not (mask := np.isin(types, wanted)).any():
            raise InvalidGraphError(
                f"node_type: the model classifies {listed(inputs.classified_types)}, and the graph "
                "has no such node; give a predict_mask to classify others"
            )
        changes["predict_mask"] = mask
    return replace(graph, warnings=tuple(dict.fromkeys([*graph.warnings, *said])), **changes)


def _masked(graph: Graph, mask: np.ndarray) -> Graph:
    if not mask.any():
        raise InvalidGraphError("predict_mask: it marks no node; mark some, or leave it out")
    if mask.all():
        return replace(graph, predict_mask=None)
    return graph if graph.y is None else replace(graph, y=np.where(mask, graph.y, NO_LABEL))


def _edge_columns(graph: Graph, inputs: Inputs) -> np.ndarray:
    values, given, expected = graph.edge_attr, graph.edge_feature_names, inputs.edge_feature_names
    assert values is not None
    if expected and given and expected != given:
        if lacks_a_type(graph.edge_type, graph.edge_type_names, inputs.edge_types):
            values, given = with_absent(values, given, expected)
        values = values[:, column_order("edge_feature_names", expected, given)]
    if values.shape[1] != inputs.edge_features:
        raise InvalidGraphError(
            f"edge_attr: edges have {values.shape[1]} features, but the model takes "
            f"{inputs.edge_features}"
        )
    return values


def _types(graph: Graph, field: str, known: tuple[str, ...]) -> tuple[np.ndarray, list[str]]:
    """As positions in ``known``, and the names that it lacks. Without names, numbers are those."""
    types, names = getattr(graph, field), getattr(graph, _NAMED[field])
    if names == known:
        return types, []
    if names is None or known == numbered(len(known)):
        names = names or numbered(types.max() + 1)
        places = [at if at < len(known) else None for at in range(len(names))]
    else:
        places = positions(names, known)
    unknown = [names[at] for at in np.unique(types[types != NO_TYPE]) if places[at] is None]
    return np.array([NO_TYPE if at is None else at for at in [*places, None]])[types], unknown


def _type_names(sources: Sequence[Graph], field: str) -> tuple[str, ...]:
    typed = [
        graph for graph in sources if np.size(getattr(graph, field)) and field in graph.present()
    ]
    names = dict.fromkeys(name for graph in typed for name in getattr(graph, _NAMED[field]) or ())
    if len(names) > MOST_TYPES:
        raise InvalidGraphError(f"{field}: the sources name {len(names)}; the most is {MOST_TYPES}")
    return tuple(names) or numbered(max((getattr(g, field).max() + 1 for g in typed), default=0))


def _labelled_types(sources: Sequence[Graph], names: tuple[str, ...]) -> tuple[str, ...]:
    """None if every type has labels."""
    found: set[int] = set()
    for graph in sources:
        if graph.node_type is not None and graph.y is not None and graph.batch is None:
            types = graph.of_items(_types(graph, "node_type", names)[0])
            found.update(types[graph.of_items(graph.y) != NO_LABEL].tolist())
    labelled = tuple(name for at, name in enumerate(names) if at in found)
    return () if labelled == names else labelled


def _gap(graph: Graph) -> str | None:
    """Where a value is first missing."""
    if place := graph.of_features.get(first_gap, lambda: first_gap(graph.x)):
        about = f"node {quoted(graph.node_names.item(place[0]))}"
        return _cell("x", place, graph.feature_names, about)
    edges: Features | None = graph.edge_attr
    if edges is not None and (place := first_gap(edges)):
        one, other = map(quoted, graph.node_names[graph.edge_index[:, place[0]]].tolist())
        return _cell("edge_attr", place, graph.edge_feature_names, f"the edge {one} to {other}")
    return None


def _cell(field: str, place: tuple[int, int], names: Sequence[str] | None, about: str) -> str:
    row, column = place
    return f"{field}[{row}][{column}]" + (f", {quoted(names[column])} of {about}," if names else "")
