"""Training the learners on the labelled memory and the source.

They start afresh whenever the labels change. So a label that is withdrawn leaves no trace, and a
wrong one fades with its domain.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from regraft.adaptation.state import Source
from regraft.graphs.graph import Graph, disjoint_union
from regraft.memory.labelled import LabelledMemory, LabelledSample, learners_rows
from regraft.memory.snapshot import Snapshot
from regraft.models.classifier import Classifier
from regraft.models.ensemble import as_opinions
from regraft.models.learners import Kind, Learners, TableLearners, WideLearners, is_wide
from regraft.models.tensors import on_device
from regraft.models.wrapped.network import dense_copy
from regraft.tasks.metrics import TILTS

_TABLE_STEPS, _WIDE_STEPS = 300, 40
_LEARNING_RATE = 0.03
_BATCH = 256
_PRECISION = 2.0  # of the normal prior on each weight
_MOST_WIDE_VALUES = 2**21  # features and edges of the latest domains that wide learners go through
_PRIOR_LABELS = 10  # what the served answers count for in an estimate of class shares
_SELECTED_WEIGHT = 0.5


@dataclass(frozen=True, eq=False)
class _Part:
    """The rows of one domain, or of the source."""

    graph: Graph
    units: np.ndarray
    targets: np.ndarray  # [n, C], all 0 where there is no label
    weights: np.ndarray  # [K, n]
    base: np.ndarray  # [n, C]
    offsets: np.ndarray  # [n, C]

    @classmethod
    def of_source(
        cls, source: Source, fitted: Classifier, memory: Snapshot, kinds: Sequence[Kind]
    ) -> Self:
        """Without a sample, GCAL's memory is held to the answers that it first got."""
        if source.sample:
            scaled = fitted.scale(source.sample.graph)
            # Its held-out labels go on scoring what is forgotten.
            targets = _one_hot(source.sample.training_labels, len(fitted.architecture.classes))
        else:
            scaled, targets = memory.graph, np.exp(memory.log_p)
        graph = scaled if is_wide(fitted.architecture) else learners_rows(fitted, scaled)
        weights = np.outer([k.source_labels for k in kinds], targets.sum(axis=1) / targets.sum())
        base = as_opinions(torch.from_numpy(fitted.uncorrected(scaled))).numpy()
        units = source.landmarks.source.moments
        return cls(graph.without_labels(), units, targets, weights, base, np.zeros_like(base))

    @classmethod
    def of_domain(cls, sample: LabelledSample, age: int, kinds: Sequence[Kind]) -> Self:
        counts = np.where(sample.selected, _SELECTED_WEIGHT, 1)
        weights = np.outer([kind.fading**age for kind in kinds], counts)
        targets, base = _one_hot(sample.classes, sample.served.shape[1]), sample.record[1]
        return cls(sample.graph, sample.units, targets, weights, base, selection_offsets(sample))


def train_learners(
    source: Source, fitted: Classifier, memory: Snapshot, samples: LabelledMemory
) -> Learners:
    """``memory`` is the source's. Call it with torch seeded."""
    wide = is_wide(fitted.architecture)
    kinds = (WideLearners if wide else TableLearners).KINDS
    parts = [_Part.of_domain(sample, age, kinds) for age, sample in enumerate(reversed(samples))]
    if wide:
        sizes = np.cumsum([part.graph.x.size + part.graph.num_edges for part in parts])
        parts = parts[: 1 + np.searchsorted(sizes[1:], _MOST_WIDE_VALUES)]
    parts.append(_Part.of_source(source, fitted, memory, kinds))
    lesson = _Lesson(parts, kinds, class_weights(source), fitted.device)
    return (_train_wide if wide else _train_table)(lesson, fitted).requires_grad_(False).cpu()


def class_weights(source: Source) -> np.ndarray:
    """``[C]``, as in fitting: the likeliest class is then the best answer for the metric."""
    shares = source.calibration.summary.shares
    weights = np.where(shares > 0, shares, shares[shares > 0].min()) ** -TILTS[source.metric]
    return weights / (weights @ shares)


def selection_offsets(sample: LabelledSample) -> np.ndarray:
    """``[n, C]``: the logarithm of how much likelier a row was to be selected, for each class.

    Added to the logits in training, they account for a selection by the answer that was served and
    by the true class, as in a case-control study. Complaints then do not teach that the model is
    always wrong.
    """
    p, labels = np.exp(sample.served), sample.labels
    targets, offsets = _one_hot(sample.classes, p.shape[1]), np.zeros(p.shape)
    for said in np.unique(p.argmax(axis=1)[labels.selected & labels.given]):
        alike = p.argmax(axis=1) == said
        usual = targets[alike & ~labels.selected].sum(axis=0) + _PRIOR_LABELS * p[alike].mean(
            axis=0
        )
        usual = (usual / usual.sum()).clip(min=1e-3)
        found = targets[alike & labels.selected].sum(axis=0) + usual
        offsets[alike & labels.selected] = np.log(found / found.sum() / usual)
    return offsets


class _Lesson:
    """All the parts' rows, on the device."""

    def __init__(
        self, parts: list[_Part], kinds: Sequence[Kind], by_class: np.ndarray, device: torch.device
    ) -> None:
        def joined(arrays: list[np.ndarray], axis: int = 0) -> Tensor:
            return torch.tensor(np.concatenate(arrays, axis), dtype=torch.float32, device=device)

        self.parts = parts
        self._base = joined([part.base for part in parts])
        self._on_base = joined([np.array([kind.base for kind in kinds])])[:, None, None]
        self._targets = joined([part.targets for part in parts])
        self._offsets = joined([part.offsets for part in parts])
        weights = joined([part.weights * (part.targets @ by_class) for part in parts], axis=1)
        self.labels = weights.sum(dim=1)  # [K]: how many each learner has, in effect
        self.shares = weights / self.labels[:, None]  # [K, n]

    def losses(self, logits: Sequence[Tensor], rows: Tensor | slice) -> Tensor:
        """``[K, n]`` cross-entropies."""
        scores = torch.stack(list(logits)) + self._on_base * self._base[rows] + self._offsets[rows]
        return -(scores.mT.contiguous().log_softmax(dim=1) * self._targets[rows].T).sum(dim=1)


def _train_table(lesson: _Lesson, fitted: Classifier) -> Learners:
    shape, width = fitted.architecture, lesson.parts[0].graph.num_features
    learners = TableLearners(width, len(shape.classes), not fitted.task.items_are_nodes).to(
        fitted.device
    )
    each = [dense_copy(on_device(part.graph.x, fitted.device)) for part in lesson.parts]
    rows = torch.cat(each)
    in_units = torch.cat(list(map(learners.in_units, each, (p.units for p in lesson.parts))))
    # The learners share batches, and importance weights give each its own memory.
    chances = lesson.shares.mean(dim=0)
    batches = torch.multinomial(chances, _TABLE_STEPS * _BATCH, replacement=True).view(-1, _BATCH)
    learners.suit(rows[fair := batches[:8].flatten()], in_units[fair], of_source=each[-1])

    def loss(batch: Tensor) -> Tensor:
        logits = learners(rows[batch], lambda: in_units[batch], learners.KINDS)
        weights = lesson.shares[:, batch] / chances[batch] / _BATCH
        return (lesson.losses(logits, batch) * weights).sum()

    return _descend(learners, lesson, map(loss, batches), _TABLE_STEPS)


def _train_wide(lesson: _Lesson, fitted: Classifier) -> Learners:
    shape = fitted.architecture
    learners = WideLearners(shape.width, len(shape.classes)).to(fitted.device)
    graph = fitted.tensors(disjoint_union([part.graph for part in lesson.parts]))
    losses = (
        (lesson.losses(learners(graph, learners.KINDS), slice(None)) * lesson.shares).sum()
        for _ in range(_WIDE_STEPS)
    )
    return _descend(learners, lesson, losses, _WIDE_STEPS)


def _descend(learners: Learners, lesson: _Lesson, losses: Iterator[Tensor], steps: int) -> Learners:
    """Adam, slowing to a halt over the second half. Biases have no prior."""
    groups: list[dict[str, Any]] = [{"params": [p for p in learners.parameters() if p.ndim == 1]}]
    for kind, labels in zip(learners.KINDS, lesson.labels.tolist(), strict=True):
        matrices = [p for p in learners.get_submodule(kind.name).parameters() if p.ndim == 2]
        groups.append({"params": matrices, "weight_decay": _PRECISION / labels})
    optimiser = torch.optim.Adam(groups, _LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda at: min(1, 2 - 2 * at / steps))
    for loss in losses:
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    return learners


def _one_hot(labels: np.ndarray, classes: int) -> np.ndarray:
    return (labels[:, None] == np.arange(classes)).astype(np.float32)
