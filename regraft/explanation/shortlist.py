"""Which of a neighbourhood's inputs are worth removing one by one."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from regraft.corrections.adapted import AdaptedClassifier
from regraft.explanation.gradients import Slopes
from regraft.explanation.neighbourhood import Neighbourhood, work_of
from regraft.explanation.removal import Input, code_columns
from regraft.graphs.graph import NO_TYPE, Graph, weights_or_ones
from regraft.models.encoding import Encoder
from regraft.models.encoding.imputation import gaps_of

AGAINST = 3  # inputs of each kind that are listed though they speak against the class

_SPARE_WORK = 8000  # for each kind of input, so that a small neighbourhood is measured in full
_WORK_OF_A_REMOVAL, _WORK_OF_A_CALL = 60, 150
_TIE = 1e-6


class Shortlist(NamedTuple):
    inputs: list[Input]
    among: int


def shortlist(
    classifier: AdaptedClassifier,
    near: Neighbourhood,
    scaled: Graph,
    start: sparse.csr_array,
    slopes: Slopes,
    top: int,
) -> Shortlist:
    """Where gradients say nothing, nearness decides."""
    shape, ends = classifier.architecture, near.graph.edge_index
    overhead = _WORK_OF_A_CALL if shape.module else _WORK_OF_A_REMOVAL
    size = max(top + top // 2, int(_SPARE_WORK / (work_of(near.graph, shape) + overhead)))
    departures = sparse.csr_array(scaled.x) - start

    cells, by_cell = _cell_scores(classifier, near, departures, slopes.features)
    own = near.edges[(ends[:, near.edges] == near.centre).any(axis=0)]
    by_edge, unusual = _weight_scores(near.graph, slopes.links, shape.directed), own[:0]
    if classifier.encoder and shape.inputs.fields and near.graph.num_edges:
        pulls = _summary_scores(classifier, classifier.encoder, near.graph, slopes.features)
        # A pull understates an edge that alone sets a summary, such as the greatest amount.
        by_edge, unusual = by_edge + pulls, _strongest(own, pulls, AGAINST + 1)
    by_node = np.bincount(ends.ravel(), np.tile(by_edge, 2), near.graph.num_nodes).astype(float)
    if shape.module or shape.channels or near.centre is None:
        # No weight's gradient shows all that a node says, so its features' attributions are added.
        said = slopes.features.multiply(departures).sum(axis=1)
        by_node += said
        if near.centre is not None:
            by_edge += said[np.where(np.less(*near.nearness[ends]), *ends)]  # of its far end
    by_edge += _TIE * near.nearness[ends].prod(axis=0)
    by_node += _TIE * near.nearness

    # The node's own edges and direct neighbours have places of their own.
    others = near.nodes[(near.nodes != near.centre) & (len(near.nodes) > 1)]
    direct = np.intersect1d(others, ends[:, own])
    edges = np.union1d(*(_strongest(some, by_edge, size) for some in (own, near.edges)))
    nodes = np.union1d(*(_strongest(some, by_node, size) for some in (direct, others)))
    chosen_cells = cells[_strongest(np.arange(len(cells)), by_cell, size + top // 2)]
    inputs = [Input("feature", row, column) for row, column in chosen_cells.tolist()]
    inputs += [Input("edge", edge) for edge in np.union1d(edges, unusual).tolist()]
    inputs += [Input("neighbour", row) for row in nodes.tolist()]
    return Shortlist(inputs, len(cells) + len(near.edges) + len(others))


def _strongest(among: np.ndarray, scores: np.ndarray, size: int) -> np.ndarray:
    """For the class, and a few against it."""
    order = among[np.argsort(-scores[among], stable=True)]
    return np.union1d(order[:size], order[-AGAINST - 1 :])


def _cell_scores(
    classifier: AdaptedClassifier,
    near: Neighbourhood,
    departures: sparse.csr_array,
    slopes: sparse.csr_array,
) -> tuple[np.ndarray, np.ndarray]:
    """``[k, 2]`` values that are missing or differ from their baselines, and their attributions."""
    graph, features = near.graph, classifier.architecture.features
    gaps, own_slopes = gaps_of(graph.x), slopes[:, :features]
    rows, columns = (abs(departures[:, :features]) + gaps).nonzero()
    is_input, of_gaps = near.nearness[rows] > 0, np.zeros(len(rows))
    if classifier.encoder and gaps.nnz:
        imputer, is_gap = classifier.encoder.imputer, _at(gaps, rows, columns) > 0
        types = np.full(graph.num_nodes, NO_TYPE) if graph.node_type is None else graph.node_type
        # A column that a node's type lacks is no input of its own, but its neighbours' mean.
        is_lacking = is_gap & ~imputer.has[types[rows], columns]
        lacking = rows[is_lacking], columns[is_lacking]
        heard = near.links.sum(axis=1)[lacking[0]] - _at(near.links @ gaps, *lacking)
        shares = np.where(heard > 1e-9, _at(own_slopes, *lacking) / heard.clip(min=1e-9), 0)
        own_slopes = own_slopes + near.links @ sparse.csr_array((shares, lacking), gaps.shape)
        is_input &= ~is_lacking
        # The first derived columns say where a value is missing.
        tells = is_gap & np.isin(columns, imputer.telling)
        indicators = features + imputer.telling.searchsorted(columns[tells])
        of_gaps[tells] = _at(slopes, rows[tells], indicators) / classifier.scaling.scale[indicators]
    moved = _at(departures, rows, columns)
    scores = _at(own_slopes, rows, columns) * moved + of_gaps
    is_code = np.isin(columns, code_columns(classifier.architecture))  # which has no gradient
    scores += near.nearness[rows] * np.where(is_code, 1, _TIE * np.abs(moved))
    return np.column_stack([rows, columns])[is_input], scores[is_input]


def _weight_scores(graph: Graph, links: sparse.csr_array, directed: bool) -> np.ndarray:
    """``[E]``. Parallel edges share their link's gradient by weight."""
    (source, target), weights = graph.edge_index, weights_or_ones(graph).astype(np.float64)
    totals = sparse.csr_array((weights, (target, source)), links.shape)
    slopes = _at(links if directed else links + links.T, target, source)
    return slopes * weights / _at(totals, target, source).clip(min=1e-30)


def _summary_scores(
    classifier: AdaptedClassifier, encoder: Encoder, graph: Graph, slopes: sparse.csr_array
) -> np.ndarray:
    """``[E]``: how far an edge pulls the summaries of its ends' edges towards its own values."""
    shape, ends, count = classifier.architecture, graph.edge_index.ravel(), graph.num_edges
    apart = Graph(
        np.zeros((2 * count, 1), np.float32),
        np.arange(2 * count).reshape(2, -1),
        **graph.present("edge"),
    )
    summaries = encoder.edges.summaries(apart, shape.inputs, shape.directed)
    columns = slice(shape.width - len(summaries), None)  # they are the last derived columns
    by_column = slopes[:, columns].toarray() / classifier.scaling.scale[columns]
    degrees, scores = graph.degrees[ends], np.zeros(2 * count)
    for slope, alone in zip(by_column.T, summaries.values(), strict=True):
        scores += slope[ends] * (alone - np.bincount(ends, alone)[ends] / degrees) / degrees
    return scores.reshape(2, -1).sum(axis=0)


def _at(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return matrix[rows, columns] if len(rows) else np.zeros(0)
