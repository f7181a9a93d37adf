"""From a row for each node to a row for each graph."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True, eq=False)
class Pooling:
    batch: Tensor  # [N] graph numbers
    graphs: int
    weights: Tensor | None = None  # [N]

    def mean(self, rows: Tensor) -> Tensor:
        weights = (rows.new_ones(len(rows)) if self.weights is None else self.weights)[:, None]
        return self.sum(weights * rows) / (self.sum(weights) + 1e-8)

    def sum(self, rows: Tensor) -> Tensor:
        return rows.new_zeros(self.graphs, rows.shape[1]).index_add_(0, self.batch, rows)
