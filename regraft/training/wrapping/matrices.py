"""The forms in which a module may take features: whole or by type, as floats or as integers."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from regraft.errors import InvalidInputError, quoted
from regraft.graphs.features import Features, dense_columns
from regraft.graphs.formats.hetero import RELATION_JOINER
from regraft.graphs.graph import Graph
from regraft.models.wrapped.checking import are_whole, blocks
from regraft.models.wrapped.interface import Interface, Matrix, Relation, as_runs
from regraft.schemas import Inputs
from regraft.training.wrapping.forms import Form, Forms


def untyped(source: Graph, forms: Forms) -> Interface:
    x, edge_attr = (Matrix(**forms.get((f, ""), Form())._asdict()) for f in ("x", "edge_attr"))
    return Interface(x=(x,), edge_attr=(None if source.edge_attr is None else edge_attr,))


def by_type(source: Graph, inputs: Inputs, forms: Forms) -> Interface:
    """It answers for the types that are classified."""
    nodes, edges, weights = inputs.node_types, inputs.edge_types, source.edge_weight
    if not nodes or (source.num_edges and not edges):
        raise InvalidInputError(
            "source: the module takes dicts of types, so its source must be a HeteroData, or have "
            "a node_type and an edge_type"
        )

    def matrices(field: str, types: Sequence[str], of: Any, names: Any) -> Iterator[Matrix | None]:
        for at, name in enumerate(types):
            values = getattr(source, field)
            columns = [] if values is None else _own_columns(values, of == at, name, names)
            form = forms.get((field, name), Form())._asdict()
            yield Matrix(columns=as_runs(np.array(columns)), **form) if len(columns) else None

    return Interface(
        node_types=nodes,
        relations=tuple(_relation(source, inputs, at) for at in range(len(edges))),
        x=tuple(matrices("x", nodes, source.node_type, source.feature_names)),
        edge_attr=tuple(matrices("edge_attr", edges, source.edge_type, source.edge_feature_names)),
        needs_weights=tuple(
            ("edge_weight", name) in forms
            or (weights is not None and bool((weights[source.edge_type == at] != 1).any()))
            for at, name in enumerate(edges)
        ),
        answered_types=tuple(map(nodes.index, inputs.classified_types or nodes)),
    )


def variants(source: Graph, interface: Interface) -> Iterator[Interface]:
    """As the source holds them first. A file does not say which of the others it was trained on."""
    yield interface
    options = [dict.fromkeys(_forms_of(source, interface, f)) for f in ("x", "edge_attr")]
    for x, edge_attr in product(*options):
        if (x, edge_attr) != (interface.x, interface.edge_attr):
            yield interface.model_copy(update={"x": x, "edge_attr": edge_attr})


def as_floats(matrices: Sequence[Matrix | None]) -> tuple[Matrix | None, ...]:
    return tuple(matrix and matrix.model_copy(update={"integers": False}) for matrix in matrices)


def _forms_of(
    source: Graph, interface: Interface, field: str
) -> Iterator[tuple[Matrix | None, ...]]:
    yield (own := getattr(interface, field))
    if not (found := list(blocks(source, interface, field))):
        return
    possible = [
        Form(bool(are_whole(block.cells(getattr(source, field))).all()), len(block.columns) == 1)
        for block in found
    ]
    for integers, flat in product((False, True), repeat=2):
        changed = (
            Matrix(columns=b.matrix.columns, integers=integers and p.integers, flat=flat and p.flat)
            for b, p in zip(found, possible, strict=True)
        )
        yield tuple(matrix and next(changed) for matrix in own)


def _own_columns(
    values: Features, is_own: np.ndarray, kind: str, names: Sequence[str] | None
) -> list[int]:
    """Those that a HeteroData has named after the type, or else those that it has values in."""
    pattern = re.compile(rf"{re.escape(kind)}\.[0-9]+")
    if named := [at for at, name in enumerate(names or ()) if pattern.fullmatch(name)]:
        return named
    cells = dense_columns(values[np.flatnonzero(is_own)], np.arange(values.shape[1]))
    return np.flatnonzero(~np.isnan(cells).all(axis=0)).tolist()


def _relation(source: Graph, inputs: Inputs, at: int) -> Relation:
    assert source.node_type is not None
    name, types = inputs.edge_types[at], inputs.node_types
    ends = source.node_type[source.edge_index[:, source.edge_type == at]]
    pairs = [(types[one], types[other]) for one, other in np.unique(ends, axis=1).T]
    for one, other in pairs or product(types, repeat=2):
        start, end = one + RELATION_JOINER, RELATION_JOINER + other
        if len(pairs) < 2 and name.startswith(start) and name.endswith(end):
            return one, name.removeprefix(start).removesuffix(end), other
    if len(pairs) != 1:
        raise InvalidInputError(
            f"edge_type: a module that takes dicts needs each type of edge to lead from one type "
            f"of node to one other, and {quoted(name)} joins {len(pairs)} such pairs"
        )
    return pairs[0][0], name, pairs[0][1]
