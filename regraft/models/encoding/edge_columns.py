"""The three ways in which edges' features and types reach an answer.

Summaries of a node's own edges become its columns, by the aggregators of PNA (Corso et al., 2020).
Channels carry messages that depend on the edge, as in R-GCN (Schlichtkrull et al., 2018).
Affinities weigh each edge by how often edges like it join nodes of one class.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, xlogy

from regraft.graphs.graph import NO_LABEL, NO_TYPE, Graph, weights_or_ones
from regraft.graphs.sampling import sampled_rows
from regraft.schemas import Inputs

# More edge columns than these pass messages by their principal components, and get only a mean.
MOST_CHANNELS = 16
_MOST_EDGES = 100_000
_LEAST_AFFINITY = 0.01


@dataclass(frozen=True, eq=False)
class EdgeColumns:
    centre: np.ndarray  # [D]
    spread: np.ndarray  # [D]
    measured: np.ndarray  # [D] mask of the columns with more than two values
    counts: np.ndarray  # [2, D]: the source's missing cells, and all of its cells
    projection: np.ndarray  # [D, K]
    type_shares: np.ndarray  # [R]
    agreement: (
        np.ndarray
    )  # [1 + K + R] logistic coefficients; empty where edges do not differ in it
    chance: float  # that two labelled nodes agree
    mean_affinity: float

    @classmethod
    def learn(cls, source: Graph, labels: np.ndarray, inputs: Inputs) -> Self:
        every = edge_values(source, inputs.edge_features)
        values = np.ma.masked_invalid(every[sampled_rows(len(every), _MOST_EDGES)].astype(float))
        centre = np.ma.median(values, axis=0).filled(0) if values.size else np.zeros(every.shape[1])
        spread = np.abs(values - centre).mean(axis=0).filled(0)
        measured = np.array([len(np.unique(column.compressed())) > 2 for column in values.T], bool)
        # A rare flag keeps its own step, which its mean deviation would blow up.
        spread = (
            np.where(measured, spread, np.abs(values - centre).max(axis=0).filled(0))
            if values.size
            else spread
        )
        types = np.bincount(_types(source)[_types(source) != NO_TYPE], None, len(inputs.edge_types))
        found = cls(
            centre,
            np.where(spread > 0, spread, 1.0),
            measured,
            np.array([np.isnan(every).sum(axis=0), np.full(every.shape[1], len(every))], float),
            np.eye(every.shape[1]),
            types / max(types.sum(), 1),
            np.zeros(0),
            0.0,
            1.0,
        )
        if every.shape[1] > MOST_CHANNELS:
            z = np.nan_to_num(found._standardised(values.data))
            sizes, axes = np.linalg.eigh(z.T @ z / len(z))
            projection = (axes / np.sqrt(sizes.clip(min=1e-6)))[:, -MOST_CHANNELS:]
            found = replace(found, projection=projection)
        return found if source.batch is not None else found._with_agreement(source, labels)

    def summaries(self, graph: Graph, inputs: Inputs, directed: bool) -> dict[str, np.ndarray]:
        """``[N]`` columns, by name. A node with no value gets that of the typical edge."""
        values, nodes = self._standardised(edge_values(graph, len(self.centre))), graph.num_nodes
        names = inputs.edge_feature_names or [f"edge_attr[{at}]" for at in range(values.shape[1])]
        types, columns = _types(graph), {}
        for side, ends in _sides(graph, directed):
            at, repeats = ends.ravel(), len(ends)
            degrees = np.bincount(at, minlength=nodes)
            columns[f"number of {side}"] = np.log1p(degrees)
            if inputs.edge_types:
                width = len(inputs.edge_types) + 1
                counts = np.bincount(
                    at * width + np.tile(types % width, repeats), None, nodes * width
                )
                typed, untyped = np.hsplit(counts.reshape(nodes, width), [-1])
                typed = np.log1p(typed + untyped * self.type_shares)
                columns |= {
                    f"number of {side} of type {n}": typed[:, r]
                    for r, n in enumerate(inputs.edge_types)
                }
            for column, name in enumerate(names):
                seen = ~np.isnan(own := np.tile(values[:, column], repeats))
                is_rich = self.measured[column] and len(names) <= MOST_CHANNELS
                found = dict(_aggregates(at[seen], own[seen], nodes, is_rich))
                if self.counts[0, column]:
                    found["missing share"] = np.bincount(at, ~seen, nodes) / degrees.clip(min=1)
                columns |= {f"{name} ({how} of {side})": found[how] for how in found}
        return columns

    def channel_count(self, directed: bool) -> int:
        return (1 + directed) * (self.projection.shape[1] + max(len(self.type_shares), 1))

    def channels(self, graph: Graph, directed: bool) -> sparse.csr_array:
        """``[N, N · channels]``. Entry ``[i, j · channels + c]`` is what i hears of j on channel c.

        Each type is a channel with a mean of its own, and so is each column, which weighs the mean.
        Directed edges have a second set of channels, which run against them.
        """
        nodes, count, kinds = graph.num_nodes, self.channel_count(directed), len(self.type_shares)
        values, weights = self._projected(graph), weights_or_ones(graph).astype(np.float64)
        types = _types(graph) if kinds else np.zeros(graph.num_edges, np.int64)
        ways, parts = np.array([graph.edge_index, graph.edge_index[::-1]]), []
        for side, way in enumerate(ways[:, None] if directed else [ways]):
            (source, target), first = np.hstack(list(way)), side * (count // 2)
            weight, kind, value = (np.concatenate([a] * len(way)) for a in (weights, types, values))
            group, typed = target * (kinds + 2) + kind + 1, kind != NO_TYPE
            shares = weight / np.bincount(group, weight)[group]
            parts.append((shares[typed], target[typed], (source * count + first + kind)[typed]))
            shares = weight / np.bincount(target, weight)[target]
            for channel, column in enumerate(value.T, start=first + max(kinds, 1)):
                on = np.flatnonzero(column)
                parts.append((shares[on] * column[on], target[on], source[on] * count + channel))
        entries, rows, columns = map(np.concatenate, zip(*parts, strict=True))
        return sparse.csr_array(
            (entries.astype(np.float32), (rows, columns)), (nodes, nodes * count)
        )

    def weighted(self, graph: Graph) -> Graph:
        """With each edge's weight multiplied by its affinity, whose mean in the source is 1."""
        if not (
            self.agreement.size and (graph.edge_attr is not None or graph.edge_type is not None)
        ):
            return graph
        affinities = self._kappas(self._design(graph)) / self.mean_affinity
        return replace(graph, edge_weight=(affinities * weights_or_ones(graph)).astype(np.float32))

    def _standardised(self, values: np.ndarray) -> np.ndarray:
        """Linear near the median and logarithmic far from it, since amounts have long tails."""
        return np.arcsinh((values - self.centre) / self.spread)

    def _projected(self, graph: Graph) -> np.ndarray:
        values = self._standardised(edge_values(graph, len(self.centre)))
        return np.nan_to_num(values) @ self.projection

    def _design(self, graph: Graph) -> sparse.csr_array:
        typed = np.flatnonzero((types := _types(graph)) != NO_TYPE)
        size = (graph.num_edges, len(self.type_shares))
        one_hot = sparse.csr_array((np.ones(len(typed)), (typed, types[typed])), size)
        values = np.hstack([np.ones((graph.num_edges, 1)), self._projected(graph)])
        return sparse.hstack([sparse.csr_array(values), one_hot], format="csr")

    def _kappas(self, design: sparse.csr_array) -> np.ndarray:
        kappas = (expit(design @ self.agreement) - self.chance) / (1 - self.chance)
        return kappas.clip(min=_LEAST_AFFINITY)

    def _with_agreement(self, source: Graph, labels: np.ndarray) -> Self:
        """A logistic regression under a unit normal prior, kept if Schwarz's criterion says so."""
        ends = source.of_nodes(labels, NO_LABEL)[source.edge_index]
        edges = np.flatnonzero((ends != NO_LABEL).all(axis=0))
        edges = edges[sampled_rows(len(edges), _MOST_EDGES)]
        design, agree = self._design(source.with_edges(edges)), np.equal(*ends[:, edges])
        if design.shape[1] == 1 or agree.all() or not agree.any():
            return self

        def loss_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            logits = design @ coefficients
            loss = (
                np.logaddexp(0, logits) - agree * logits
            ).sum() + coefficients @ coefficients / 2
            return loss, (expit(logits) - agree) @ design + coefficients

        best = minimize(loss_and_gradient, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B")
        counts = np.bincount(agree)
        gain = -xlogy(counts, counts / len(edges)).sum() - best.fun
        if gain < (design.shape[1] - 1) * math.log(len(edges)) / 2:
            return self
        shares = np.bincount(ends[:, edges].ravel()) / (2 * len(edges))
        found = replace(self, agreement=best.x, chance=float(shares @ shares))
        return replace(found, mean_affinity=float(found._kappas(design).mean()))


def edge_values(graph: Graph, width: int) -> np.ndarray:
    """``[E, D]``, all missing if it has no edge features."""
    if graph.edge_attr is None or not graph.num_edges:
        return np.full((graph.num_edges, width), np.nan, np.float32)
    return graph.edge_attr


def _types(graph: Graph) -> np.ndarray:
    return np.full(graph.num_edges, NO_TYPE) if graph.edge_type is None else graph.edge_type


def _sides(graph: Graph, directed: bool) -> list[tuple[str, np.ndarray]]:
    """Each kind of edge that a node has, with the ``[1 or 2, E]`` nodes that have them."""
    if not directed:
        return [("edges", graph.edge_index)]
    return [("edges in", graph.edge_index[1:]), ("edges out", graph.edge_index[:1])]


def _aggregates(
    at: np.ndarray, values: np.ndarray, nodes: int, is_rich: bool
) -> Iterator[tuple[str, np.ndarray]]:
    counts = np.bincount(at, minlength=nodes).clip(min=1)
    yield "mean", (means := np.bincount(at, values, nodes) / counts)
    if is_rich:
        yield "spread", np.sqrt(np.bincount(at, np.square(values - means[at]), nodes) / counts)
        for name, extreme in (("least", np.minimum), ("greatest", np.maximum)):
            extreme.at(found := means.copy(), at, values)
            yield name, found
