"""Early stopping on the held-out loss."""

import math

from regraft.errors import NumericalError
from regraft.models.network import Network, Weights


class BestEpoch:
    def __init__(self, patience: int, least_improvement: float) -> None:
        self._patience, self._least_improvement = patience, least_improvement
        self._loss, self._waited = math.inf, 0
        self._weights: Weights | None = None

    def has_passed(self, loss: float, network: Network) -> bool:
        """Call it after each epoch."""
        if loss < self._loss - self._least_improvement:
            self._weights, self._loss, self._waited = network.weights(), loss, 0
        else:
            self._waited += 1
        return self._waited >= self._patience

    @property
    def weights(self) -> Weights:
        if self._weights is None:
            raise NumericalError("training diverged: the held-out loss was never finite")
        return self._weights
