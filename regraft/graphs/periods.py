"""One graph with times is cut into a graph for each period, which holds nothing of a later one.

A period classifies the nodes that are dated in it, and the undated nodes that its edges touch.
Their earlier neighbours come with them, without labels and outside the ``predict_mask``. Rows with
one id are one node at several times, and an edge reaches the latest of them.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from regraft.graphs.dates import ALWAYS, period_numbers
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.layout import Span


def earliest_rows(graph: Graph) -> np.ndarray:
    """``[N]``: for each row, the earliest that has its id."""
    if graph.time is None or graph.node_ids is None:
        return np.arange(graph.num_nodes)
    order = np.argsort(graph.time, kind="stable")
    ids = graph.node_ids[order]
    _, firsts, places = np.unique(ids.astype(str) if ids.dtype == object else ids, True, True)
    rows = np.empty_like(order)
    rows[order] = order[firsts[places]]
    return rows


class Timeline:
    """When each node and edge of a graph comes to be, in numbers of periods."""

    def __init__(self, graph: Graph, by: Span) -> None:
        def numbers(times: np.ndarray | None, count: int) -> np.ndarray:
            return np.full(count, ALWAYS) if times is None else period_numbers(times, by)

        self.graph, self.entities = graph, earliest_rows(graph)
        self._ends = self.entities[graph.edge_index]
        self._dated = numbers(graph.time, graph.num_nodes)
        self._edges_dated = numbers(graph.edge_time, graph.num_edges)
        # No edge is older than its ends, and an undated node is as old as its first edge.
        self.edge_starts = np.maximum(self._edges_dated, self._dated[self._ends].max(axis=0))
        known, firsts = np.isfinite(self.edge_starts), np.full(graph.num_nodes, np.inf)
        for side in self._ends:
            np.minimum.at(firsts, side[known], self.edge_starts[known])
        self.node_starts = np.where(
            (self._dated == ALWAYS) & (firsts < np.inf), firsts, self._dated
        )

    @cached_property
    def numbers(self) -> list[int]:
        """Of the periods in which anything happens."""
        starts = np.union1d(self._dated, self.edge_starts)
        return [int(number) for number in starts[np.isfinite(starts)]]

    @property
    def middle(self) -> int:
        """The period by which half of the dated nodes have come, or else half of the edges."""
        starts = self._dated if np.isfinite(self._dated).any() else self.edge_starts
        return int(np.quantile(starts[np.isfinite(starts)], 0.5, method="lower"))

    @property
    def has_recurring_nodes(self) -> bool:
        classified = self.graph.of_items(self._dated)
        is_first = self.entities == np.arange(len(self.entities))
        return bool((classified == ALWAYS).any() or not is_first.all())

    def undated_labels(self, until: int) -> int:
        """How many nodes have one label for all time, and occur both by then and later."""
        if self.graph.y is None:
            return 0
        later = np.unique(self._ends[:, self.edge_starts > until])
        is_old = (self._dated[later] == ALWAYS) & (self.node_starts[later] <= until)
        return int((is_old & (self.graph.y[later] != NO_LABEL)).sum())

    @property
    def unplaced(self) -> np.ndarray:
        """The undated nodes that no edge brings into any period."""
        return np.flatnonzero((self.node_starts == ALWAYS) & (self._degrees == 0))

    def cut(
        self, first: float = -np.inf, outcomes: np.ndarray | None = None
    ) -> Iterator[tuple[int, Graph]]:
        """Each period from ``first`` on that classifies a node, with its number.

        Args:
            outcomes: 1, 0 or NO_LABEL for each of the first edges. A node's label is then the
                largest among the edges that reach it in the next period.
        """
        graph, latest = self.graph, self.entities.copy()
        rows_in, edges_in = _Groups(self._dated), _Groups(self.edge_starts)
        wanted = graph.of_nodes(np.ones(graph.num_items, bool), False)
        for number in self.numbers:
            own, edges = rows_in[number], edges_in[number]
            latest[self.entities[own]] = own
            if number < first:
                continue
            touched = np.unique(self._ends[:, edges])
            touched = touched[self._dated[touched] == ALWAYS]
            edges = np.union1d(edges, self._standing_edges(own, touched, number))
            ends = latest[self._ends[:, edges]]
            nodes = np.union1d(own, ends)
            if not (mask := np.isin(nodes, np.r_[own, touched]) & wanted[nodes]).any():
                continue
            part = graph.part(nodes, edges, time=None, edge_time=None, warnings=())
            y = part.y if outcomes is None else self._outcomes(edges_in, number, outcomes)[nodes]
            yield (
                number,
                replace(
                    part,
                    edge_index=np.searchsorted(nodes, ends),
                    predict_mask=None if mask.all() else mask,
                    y=None if y is None else np.where(mask, y, NO_LABEL),
                ),
            )

    def _standing_edges(self, own: np.ndarray, touched: np.ndarray, number: int) -> np.ndarray:
        """Undated edges of the period's nodes. An undated node does not bring all of its past."""
        of_own = self._undated_edges_at[self.entities[own]].indices
        of_touched = self._undated_edges_at[touched].indices
        edges = np.r_[of_own, of_touched[self.edge_starts[of_touched] == ALWAYS]]
        return edges[(self.node_starts[self._ends[:, edges]] <= number).all(axis=0)]

    def _outcomes(self, edges_in: "_Groups", number: int, outcomes: np.ndarray) -> np.ndarray:
        coming, y = edges_in[number + 1], np.full(self.graph.num_nodes, NO_LABEL)
        coming = coming[coming < len(outcomes)]
        np.maximum.at(y, self._ends[1, coming], outcomes[coming])
        return y[self.entities]

    @cached_property
    def _degrees(self) -> np.ndarray:
        return np.bincount(self._ends.ravel(), minlength=self.graph.num_nodes)

    @cached_property
    def _undated_edges_at(self) -> sparse.csr_array:
        """``[N, E]``"""
        edges = np.flatnonzero(self._edges_dated == ALWAYS)
        places = self._ends[:, edges].ravel(), np.tile(edges, 2)
        shape = self.graph.num_nodes, self.graph.num_edges
        return sparse.csr_array((np.ones(2 * len(edges), bool), places), shape)


class _Groups:
    """The positions at which each number occurs."""

    def __init__(self, numbers: np.ndarray) -> None:
        self._order = np.argsort(numbers, kind="stable")
        self._sorted = numbers[self._order]

    def __getitem__(self, number: int) -> np.ndarray:
        start, stop = self._sorted.searchsorted([number, number + 1])
        return self._order[start:stop]
