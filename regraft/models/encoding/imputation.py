"""Filling missing values, and keeping the fact that they were missing where it tells the class.

A gap gets its expected value under a Gaussian over the node's other columns and its neighbours'
means. A column that a node's type lacks gets the mean of those neighbours that have it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.stats import chi2_contingency

from regraft.graphs.edges import adjacency_matrix
from regraft.graphs.features import Features, compact, dense_columns, first_gap
from regraft.graphs.graph import NO_LABEL, NO_TYPE, Graph
from regraft.graphs.sampling import sampled_rows

MOST_REGRESSED = 256
_MOST_ROWS = 20_000
_FARTHEST = 6.0  # deviations
_RIDGE = 0.01
_EM_STEPS = 4
_SOLVING_STEPS = 20
_SIGNIFICANCE = 0.01


@dataclass(frozen=True, eq=False)
class Imputer:
    has: np.ndarray  # [T + 1, F] mask of the columns that each type has; the last is for no type
    counts: np.ndarray  # [2, F]: the source's missing cells, and those that could have been
    centre: np.ndarray  # [F]: the mean, or 0 in a column that is mostly zero
    regressed: np.ndarray  # [K] columns
    spread: np.ndarray  # [K]
    precision: np.ndarray  # [2K, 2K] of those columns, standardised, and of their neighbours' means
    telling: np.ndarray  # the columns whose gaps depend on the class

    @classmethod
    def learn(cls, source: Graph, labels: np.ndarray, types: int) -> Self:
        gaps, nodes = gaps_of(source.x), source.num_nodes
        members = _members(source, types).astype(np.float64)
        sizes = members.sum(axis=1)[:, None]
        has = ((members @ gaps).toarray() < sizes) | (sizes == 0)
        has[-1] = True
        x = _without_gaps(source.x).astype(np.float64)
        seen = np.maximum(nodes - gaps.sum(axis=0), 1)
        is_full = (x != 0).sum(axis=0) > seen / 2
        centre = np.where(is_full, x.sum(axis=0) / seen, 0)
        spread = np.sqrt(np.maximum((x * x).sum(axis=0) / seen - centre**2, 0))
        regressed = np.flatnonzero(is_full & (spread > 1e-6 * np.abs(centre)))[:MOST_REGRESSED]
        z = (dense_columns(source.x, regressed) - centre[regressed]) / spread[regressed]
        precision = _precision(_with_neighbours(source, z)[sampled_rows(nodes, _MOST_ROWS)])
        telling = np.zeros(0, np.int64)
        if source.batch is None:
            telling = _telling(gaps, source.of_nodes(labels, NO_LABEL))
        else:
            telling = _telling(gaps, labels[source.batch])
        counts = gap_counts(source.x, source, has)
        return cls(has, counts, centre, regressed, spread[regressed], precision, telling)

    def filled(self, graph: Graph) -> Features:
        if first_gap(x := graph.x) is None:
            return x
        columns = np.union1d(np.flatnonzero(gaps_of(x).sum(axis=0)), self.regressed)
        values = dense_columns(x, columns)
        gaps, own = np.isnan(values), np.searchsorted(columns, self.regressed)
        lacking = gaps & ~self.has[:, columns][_types(graph)]
        guesses = np.tile(self.centre[columns].astype(np.float32), (len(values), 1))
        if len(rows := np.flatnonzero((gaps & ~lacking)[:, own].any(axis=1))):
            centre = self.centre[self.regressed]
            z = _with_neighbours(graph, (values[:, own] - centre) / self.spread)[rows]
            expected = _expected(z, self.precision)[:, : len(own)]
            guesses[np.ix_(rows, own)] = centre + self.spread * expected
        if lacking.any():
            heard = _neighbour_means(graph, values)
            np.copyto(guesses, heard, where=lacking & ~np.isnan(heard), casting="same_kind")
        x = x.copy()
        if isinstance(x, np.ndarray):
            x[:, columns] = np.where(gaps, guesses, values)
        else:
            places, is_gap = x.tocoo(), np.isnan(x.data)
            x.data[is_gap] = guesses[places.row[is_gap], columns.searchsorted(places.col[is_gap])]
        return compact(x)

    def indicators(self, graph: Graph) -> dict[str, np.ndarray]:
        names, gaps = graph.feature_names, np.isnan(dense_columns(graph.x, self.telling))
        return {
            f"{names[column] if names else f'x[{column}]'} is missing": gaps[:, at]
            for at, column in enumerate(self.telling)
        }


def gaps_of(x: Features) -> sparse.csr_array:
    """``[N, F]``, with 1 where a value is missing."""
    if isinstance(x, np.ndarray):
        return sparse.csr_array(np.isnan(x), dtype=np.float32)
    gaps = sparse.csr_array((np.isnan(x.data), x.indices, x.indptr), x.shape, np.float32, copy=True)
    gaps.eliminate_zeros()
    return gaps


def gap_counts(x: Features, graph: Graph, has: np.ndarray) -> np.ndarray:
    """``[2, F]``: the missing cells and all cells, among the nodes whose type has the column."""
    members = _members(graph, len(has) - 1).astype(np.float64)
    missing, sizes = (members @ gaps_of(x)).toarray(), members.sum(axis=1)[:, None]
    return np.array([(missing * has).sum(axis=0), (sizes * has).sum(axis=0)])


def _types(graph: Graph) -> np.ndarray:
    return np.full(graph.num_nodes, NO_TYPE) if graph.node_type is None else graph.node_type


def _members(graph: Graph, types: int) -> sparse.csr_array:
    """``[T + 1, N]``"""
    places = _types(graph) % (types + 1), np.arange(graph.num_nodes)
    return sparse.csr_array((np.ones(graph.num_nodes), places), (types + 1, graph.num_nodes))


def _without_gaps(x: Features) -> Features:
    if isinstance(x, np.ndarray):
        return np.nan_to_num(x)
    return sparse.csr_array((np.nan_to_num(x.data), x.indices, x.indptr), x.shape)


def _neighbour_means(graph: Graph, values: np.ndarray) -> np.ndarray:
    """Of the values that are there, and NaN where no neighbour has one."""
    links = graph.of_edges.get(_neighbour_means, lambda: adjacency_matrix(graph, directed=False))
    with np.errstate(invalid="ignore"):
        return (links @ np.nan_to_num(values)) / (links @ ~np.isnan(values))


def _with_neighbours(graph: Graph, z: np.ndarray) -> np.ndarray:
    z = z.clip(-_FARTHEST, _FARTHEST)
    return np.hstack([z, _neighbour_means(graph, z)])


def _precision(z: np.ndarray) -> np.ndarray:
    """By expectation-maximisation, with each gap's own variance but no covariance between gaps."""
    precision, missing = np.eye(z.shape[1]), np.isnan(z).mean(axis=0)
    for _ in range(_EM_STEPS if missing.any() else 1):
        filled = _expected(z, precision)
        unseen = missing / precision.diagonal() + _RIDGE
        precision = np.linalg.inv(filled.T @ filled / len(z) + np.diag(unseen))
    return precision


def _expected(z: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Each row's gaps g solve P[g, g] z[g] = -P[g, seen] z[seen], by conjugate gradients."""
    gaps, z = np.isnan(z), np.nan_to_num(z)
    direction = residual = -(z @ precision) * gaps
    size = np.einsum("nk,nk->n", residual, residual)[:, None]
    for _ in range(min(_SOLVING_STEPS, gaps.sum(axis=1).max(initial=0))):
        moved = (direction @ precision) * gaps
        step = size / (np.einsum("nk,nk->n", direction, moved)[:, None] + 1e-30)
        z, residual = z + step * direction, residual - step * moved
        size, earlier = np.einsum("nk,nk->n", residual, residual)[:, None], size
        direction = residual + size / (earlier + 1e-30) * direction
    return z


def _telling(gaps: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """By Pearson's χ² test. An indicator of gaps that fall at random would only be noise."""
    known = np.flatnonzero(labels != NO_LABEL)
    members = (labels[known] == np.unique(labels[known])[:, None]).astype(np.float64)
    missing, sizes = members @ gaps[known], members.sum(axis=1)
    tested = np.flatnonzero((missing.sum(axis=0) > 0) & (missing.sum(axis=0) < len(known)))
    p_values = [chi2_contingency([missing[:, at], sizes - missing[:, at]]).pvalue for at in tested]
    return tested[np.array(p_values) < _SIGNIFICANCE / max(len(tested), 1)]
