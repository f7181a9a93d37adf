"""The trained part of the shift classifier: one hidden layer over the nodes' descriptors.

Outputs about edges are not wired to descriptors of features, nor the other way round. Otherwise a
shift unlike any transform would set off outputs of the wrong kind.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.special import expit

from regraft.diagnostics.kinds.descriptors import OF_EDGES, OF_FEATURES
from regraft.graphs.transforms import OUTPUTS

POSITIVE_WEIGHT = 4.0
_FOR_EDGES, _FOR_FEATURES = 8, 4  # hidden units
_STEPS = 20
_DECAY = 1e-4
# The last row of each holds the biases.
FIRST_WIRES = np.vstack(
    [
        block_diag(np.ones((OF_EDGES, _FOR_EDGES)), np.ones((OF_FEATURES, _FOR_FEATURES))),
        np.ones(_FOR_EDGES + _FOR_FEATURES),
    ]
)
SECOND_WIRES = np.ones((_FOR_EDGES + _FOR_FEATURES + 1, OUTPUTS))
SECOND_WIRES[:_FOR_EDGES, -1] = SECOND_WIRES[_FOR_EDGES:-1, 1:-1] = 0


@dataclass(frozen=True, eq=False)
class ShiftNetwork:
    first: np.ndarray
    second: np.ndarray

    @classmethod
    def train(cls, inputs: np.ndarray, targets: np.ndarray, rng: np.random.Generator) -> Self:
        centre, spread = inputs.mean(axis=0), inputs.std(axis=0) + 0.01
        standard, targets = (
            ((inputs - centre) / spread).astype(np.float32),
            targets.astype(np.float32),
        )

        def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient = cls._from(values.astype(np.float32)).loss_and_gradient(
                standard, targets
            )
            return loss + _DECAY / 2 * values @ values, wires * gradient + _DECAY * values

        wires = np.append(FIRST_WIRES, SECOND_WIRES)
        start = 0.5 * wires * rng.normal(size=len(wires))
        found = minimize(
            loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxfun": _STEPS}
        )
        network = cls._from(found.x)
        weights = network.first[:-1] / spread[:, None]
        return cls(np.vstack([weights, network.first[-1] - centre @ weights]), network.second)

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        return _layer(np.tanh(_layer(inputs, self.first)), self.second)

    def loss_and_gradient(
        self, inputs: np.ndarray, targets: np.ndarray
    ) -> tuple[float, np.ndarray]:
        hidden = np.tanh(_layer(inputs, self.first))
        loss, slope = weighted_loss(_layer(hidden, self.second), targets, POSITIVE_WEIGHT)
        inner = slope @ self.second[:-1].T * (1 - hidden**2)
        parts = (inputs.T @ inner, inner.sum(axis=0), hidden.T @ slope, slope.sum(axis=0))
        return loss, np.concatenate(parts, axis=None)

    @classmethod
    def _from(cls, values: np.ndarray) -> Self:
        first, second = np.split(values, [FIRST_WIRES.size])
        return cls(first.reshape(FIRST_WIRES.shape), second.reshape(SECOND_WIRES.shape))


def weighted_loss(
    logits: np.ndarray, targets: np.ndarray, positive_weight: float
) -> tuple[float, np.ndarray]:
    """Mean binary cross-entropy in which a positive target weighs more, and its gradient."""
    positive = positive_weight * targets
    weights = positive + 1 - targets
    softplus = np.maximum(logits, 0) + np.log(1 + np.exp(-np.abs(logits)))
    loss = (weights * softplus - positive * logits).mean()
    return float(loss), (weights * np.exp(logits - softplus) - positive) / logits.size


def probabilities(logits: np.ndarray) -> np.ndarray:
    """Without the bias that the positive weight has caused."""
    return expit(logits - np.log(POSITIVE_WEIGHT))


def _layer(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return inputs @ weights[:-1] + weights[-1]
