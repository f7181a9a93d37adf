"""Optimal transport between labels and predictions (Gconda), solved with POT."""

import warnings

import numpy as np
import ot
import torch
from torch import Tensor

from regraft.errors import NumericalError

# A probability under e^-50 counts as e^-50: one huge cost would swamp the solver's precision.
LARGEST_CLASS_COST = 50.0
_MOST_PIVOTS = 10**8
_OPTIMAL = 1
# These two keep Sinkhorn's kernel and scalings far from underflow.
_LARGEST_SOFT_COST = 25.0
_LEAST_SHARE = 1e-6
_SINKHORN_STEPS = 20_000
_MARGINAL_TOLERANCE = 5e-3


def exact_plan(cost: np.ndarray, column_mass: np.ndarray) -> np.ndarray:
    """The cheapest ``[N, M]`` plan whose rows each hold 1/N and whose columns hold the given mass.

    POT is several times faster with the long side as rows.
    """
    _require_finite(cost)
    row_mass = np.full(len(cost), 1 / len(cost))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # the result code says the same
        plan, log = ot.emd(
            row_mass,
            column_mass / column_mass.sum(),
            np.ascontiguousarray(cost, dtype=np.float64),
            numItermax=_MOST_PIVOTS,
            log=True,
        )
    if log["result_code"] != _OPTIMAL:
        raise NumericalError(f"optimal transport did not reach the optimum: {log['warning']}")
    return plan


def label_distance(log_p: np.ndarray, class_shares: np.ndarray) -> float:
    """Ŵ1 at α = 0, β = 1: the least mean cross-entropy of any labelling with these class shares.

    Args:
        log_p: ``[N, C]`` log-probabilities.
        class_shares: ``[C]``, summing to 1.
    """
    cost = np.minimum(-log_p.astype(np.float64), LARGEST_CLASS_COST)
    return float((exact_plan(cost, class_shares) * cost).sum())


def label_loss(log_p: Tensor, class_shares: np.ndarray) -> Tensor:
    """``label_distance`` with a gradient, the plan being held constant."""
    return _transport_cost(_class_costs(log_p), class_shares)


def joint_loss(
    log_p: Tensor, hidden: Tensor, source_labels: Tensor, source_hidden: Tensor, alpha: float
) -> Tensor:
    """Gconda++'s Ŵ1 at β = 1, between N target nodes and n labelled source nodes.

    Pairing two nodes costs ``alpha`` times the squared distance of their hidden vectors, plus
    the target's cross-entropy against the source's label. It takes N × n memory: pass batches.
    """
    squared_distances = (
        hidden.square().sum(dim=1, keepdim=True)
        - 2 * hidden @ source_hidden.T
        + source_hidden.square().sum(dim=1)
    )
    cost = alpha * squared_distances + _class_costs(log_p).index_select(1, source_labels)
    return _transport_cost(cost, np.ones(len(source_labels)))


def soft_pseudo_labels(
    log_p: np.ndarray, class_shares: np.ndarray, regularisation: float
) -> np.ndarray:
    """``[N, C]`` labels near the predictions, whose mean is ``class_shares`` (Sinkhorn).

    At a regularisation of 1 this only reweights the classes. Lower ones sharpen the labels too.
    """
    return _sinkhorn(log_p, class_shares, regularisation)[0]


def class_bias(scores: np.ndarray, class_shares: np.ndarray) -> np.ndarray:
    """``[C]`` offsets to the scores, with which the mean prediction is ``class_shares``."""
    bias = np.log(_sinkhorn(scores, class_shares, regularisation=1)[1])
    return bias - bias.mean()


def _sinkhorn(
    scores: np.ndarray, class_shares: np.ndarray, regularisation: float
) -> tuple[np.ndarray, np.ndarray]:
    """The labels, and the factor that each class got."""
    scores = scores.astype(np.float64)
    cost = np.minimum(scores.max(axis=1, keepdims=True) - scores, _LARGEST_SOFT_COST)
    _require_finite(cost)
    shares = np.maximum(class_shares.astype(np.float64), _LEAST_SHARE)
    shares /= shares.sum()
    plan, log = ot.sinkhorn(
        np.full(len(cost), 1 / len(cost)),
        shares,
        cost,
        regularisation,
        numItermax=_SINKHORN_STEPS,
        stopThr=_MARGINAL_TOLERANCE / 5,
        warn=False,
        log=True,
    )
    labels = plan * len(cost)
    errors = np.concatenate([labels.sum(axis=1) - 1, labels.mean(axis=0) - shares])
    if not np.abs(errors).max() < _MARGINAL_TOLERANCE:
        raise NumericalError("the transport to the class shares did not converge")
    return labels, log["v"]


def _class_costs(log_p: Tensor) -> Tensor:
    return (-log_p).clamp_max(LARGEST_CLASS_COST)


def _transport_cost(cost: Tensor, column_mass: np.ndarray) -> Tensor:
    plan = exact_plan(cost.detach().cpu().numpy(), column_mass)
    return (torch.as_tensor(plan, dtype=cost.dtype, device=cost.device) * cost).sum()


def _require_finite(cost: np.ndarray) -> None:
    # Given a NaN, POT returns an empty plan and distance 0, which would read as "no shift".
    if not np.isfinite(cost).all():
        raise NumericalError("a transport cost is not finite")
