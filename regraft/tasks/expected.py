"""A figure's value when labels are probabilities, and how much each label moves it."""

from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from regraft.schemas import Metric
from regraft.tasks.metrics import RANKING_METRICS, ranked_classes

Figure = Metric | Literal["precision", "recall"]
FLAG_FIGURES: tuple[Figure, ...] = ("precision", "recall")  # of the second of two classes
_TINY = 1e-9


class Linearised(NamedTuple):
    value: float
    influence: np.ndarray  # [N, C]: the derivative by each item's membership of each class

    def variances(self, chances: np.ndarray) -> np.ndarray:
        """``[N]``: what each item adds to the figure's, if its class is drawn by these chances."""
        centred = self.influence - (chances * self.influence).sum(axis=1, keepdims=True)
        return (chances * centred**2).sum(axis=1)


def linearised(figure: Figure, scores: np.ndarray, members: np.ndarray) -> Linearised:
    """``scores`` are ``[N, C]`` answers. A row of ``members`` sums to the items it stands for."""
    with torch.enable_grad():
        truth = torch.tensor(members, dtype=torch.float64, requires_grad=True)
        value = (_ranking if figure in RANKING_METRICS else _counted)(figure, scores, truth)
        value.backward()
    assert truth.grad is not None
    return Linearised(value.item(), truth.grad.numpy())


def _counted(figure: Figure, scores: np.ndarray, members: Tensor) -> Tensor:
    said = torch.from_numpy(scores.argmax(axis=1)[:, None] == np.arange(scores.shape[1]))
    hits, true = (members * said).sum(dim=0), members.sum(dim=0) + _TINY
    predicted = (members.sum(dim=1, keepdim=True) * said).sum(dim=0) + _TINY
    if figure == "accuracy":
        return hits.sum() / true.sum()
    if figure in FLAG_FIGURES:
        return hits[1] / (predicted if figure == "precision" else true)[1]
    ratios = hits / true if figure == "balanced_accuracy" else 2 * hits / (true + predicted)
    return _over_classes(ratios, true)


def _ranking(figure: Figure, scores: np.ndarray, members: Tensor) -> Tensor:
    values, sizes = [], []
    for label, ranks in ranked_classes(scores).items():
        order = torch.from_numpy(np.argsort(-ranks))
        own, everyone = members[order, label], members.sum(dim=1)[order]
        true, above, others = own.sum() + _TINY, own.cumsum(dim=0) - own, everyone - own
        if figure == "roc_auc":
            values.append(others @ above / (true * others.sum() - own @ others + _TINY))
        else:
            values.append(own @ ((above + everyone) / everyone.cumsum(dim=0)) / true)
        sizes.append(true)
    return _over_classes(torch.stack(values), torch.stack(sizes))


def _over_classes(values: Tensor, sizes: Tensor) -> Tensor:
    """A mean over classes takes in only those that occur."""
    presence = -torch.expm1(-sizes.detach())
    return presence @ values / presence.sum()
