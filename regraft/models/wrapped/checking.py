"""Refusing a graph that a wrapped module could only misread."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs.features import Features, dense_columns
from regraft.graphs.graph import NO_TYPE, Graph
from regraft.graphs.vocabulary import listed
from regraft.models.wrapped.interface import Interface, Matrix

_LARGEST_WHOLE = 2**24  # beyond it, float32 takes neighbouring integers for the same


class Block(NamedTuple):
    """The cells of ``x`` or ``edge_attr`` that make one of a module's matrices."""

    matrix: Matrix
    rows: np.ndarray
    columns: np.ndarray

    def cells(self, values: Features) -> np.ndarray:
        return dense_columns(values, self.columns)[self.rows]


def blocks(graph: Graph, interface: Interface, field: str) -> Iterator[Block]:
    values, types = getattr(graph, field), graph.node_type if field == "x" else graph.edge_type
    if values is None or not values.shape[0]:
        return
    for at, matrix in enumerate(getattr(interface, field)):
        if matrix:
            is_own = types == at if interface.node_types else np.ones(values.shape[0], dtype=bool)
            yield Block(matrix, np.flatnonzero(is_own), matrix.columns_of(values.shape[1]))


def are_whole(values: np.ndarray) -> np.ndarray:
    return (values == np.round(values)) & (np.abs(values) < _LARGEST_WHOLE)


def check_readable(graph: Graph, interface: Interface) -> None:
    """Of a graph whose columns and types have been matched to the model's."""
    if interface.node_types:
        _check_types(graph, interface)
    for block in blocks(graph, interface, "x") if interface.codes else ():
        block = block._replace(columns=np.intersect1d(block.columns, interface.code_columns))
        cells = block.cells(graph.x)
        is_wrong = ~are_whole(cells) if block.matrix.integers else np.isnan(cells)
        _refuse("x", graph.feature_names, block, cells, is_wrong)
    if any(matrix and matrix.integers for matrix in interface.edge_attr):
        for block in blocks(graph, interface, "edge_attr"):
            cells = block.cells(graph.edge_attr)
            is_wrong = block.matrix.integers & ~are_whole(np.nan_to_num(cells))
            _refuse("edge_attr", graph.edge_feature_names, block, cells, is_wrong)


def _refuse(
    field: str, names: Sequence[str] | None, block: Block, cells: np.ndarray, is_wrong: np.ndarray
) -> None:
    if is_wrong.any():
        row, column = np.argwhere(is_wrong)[0]
        value, at = cells[row, column], block.columns[column]
        raise InvalidGraphError(
            f"{field}: the column {quoted(names[at]) if names else at} holds "
            f"{'a missing value' if np.isnan(value) else value}, but the module reads it as codes, "
            f"which are whole numbers under {_LARGEST_WHOLE}"
        )


def _check_types(graph: Graph, interface: Interface) -> None:
    names, types, kinds = interface.node_types, graph.node_type, graph.edge_type
    if types is None or (kinds is None and graph.num_edges):
        raise InvalidGraphError(
            f"{'node_type' if types is None else 'edge_type'}: missing; the module takes its nodes "
            f"({listed(names)}) and their edges by type, as in a HeteroData"
        )
    if kinds is None:
        return
    ends = np.array([[names.index(end) for end in key[::2]] for key in interface.relations])
    astray = (ends[kinds] != types[graph.edge_index].T).any(axis=1) & (kinds != NO_TYPE)
    if astray.any():
        one, other = graph.node_names[graph.edge_index[:, (at := astray.argmax())]].tolist()
        source, relation, target = map(quoted, interface.relations[kinds[at]])
        raise InvalidGraphError(
            f"edge_type: {relation} leads from the type {source} to the type {target}, and the "
            f"edge from node {quoted(one)} to node {quoted(other)} does not"
        )
