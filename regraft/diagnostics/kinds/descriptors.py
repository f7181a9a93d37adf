"""What the shift classifier is told about a node. This is its one round of message passing."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from regraft.graphs.features import Features, column_moments, dense_columns
from regraft.graphs.graph import Graph

OF_EDGES, OF_FEATURES = 3, 3
MOST_COLUMNS = 32
_NODES_PER_COLUMN = 32  # with fewer, the source would fit its own covariance better than others do
_RIDGE = 0.1


@dataclass(frozen=True, eq=False)
class Describer:
    """It reads only the columns that vary most, so that noise never fills a wide sparse matrix."""

    columns: np.ndarray  # [k] int64
    centre: np.ndarray  # [k]
    whitening: np.ndarray  # [k, k]

    @classmethod
    def learn(cls, x: Features) -> Self:
        count = np.clip(x.shape[0] // _NODES_PER_COLUMN, 1, MOST_COLUMNS)
        columns = np.argsort(-column_moments(x)[1].round(3), kind="stable")[:count]
        values = dense_columns(x, columns).astype(np.float64)
        centre = values.mean(axis=0)
        covariance = (values - centre).T @ (values - centre) / len(values)
        covariance += np.diag(_RIDGE * covariance.diagonal() + 1e-6)
        return cls(columns, centre, np.linalg.cholesky(np.linalg.inv(covariance)))

    def describe(self, graph: Graph, rows: np.ndarray) -> np.ndarray:
        """``[n, 6]``: three numbers about each row's edges, then three about its features."""
        source, target = graph.edge_index
        log_degrees, degrees = np.log1p(graph.degrees), graph.degrees[rows]
        heard = np.bincount(source, log_degrees[target], graph.num_nodes)[rows]
        heard = heard + np.bincount(target, log_degrees[source], graph.num_nodes)[rows]
        values = dense_columns(graph.x[rows], self.columns)
        centred = values - self.centre
        lengths = [
            np.log(np.square(v).mean(axis=1) + 1e-3) for v in (centred, centred @ self.whitening)
        ]
        return np.column_stack(
            [
                *(log_degrees[rows], heard / np.maximum(degrees, 1), degrees == 0),
                *(*lengths, (values == 0).mean(axis=1)),
            ]
        )
