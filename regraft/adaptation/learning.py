"""Training the learners on the labelled memory, the source, and pseudo-labels for the rest.

They start afresh whenever the labels change. So a label that is withdrawn leaves no trace, and a
wrong one fades with its domain.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from regraft.adaptation.state import Source
from regraft.diagnostics.scores import TILTS
from regraft.graphs.graph import Graph, disjoint_union
from regraft.memory.labelled import LabelledMemory, LabelledSample
from regraft.memory.sketch import Sketch
from regraft.models.classifier import Classifier
from regraft.models.ensemble import as_opinions
from regraft.models.learners import (
    Kind,
    Learners,
    TableLearners,
    WideLearners,
    is_wide,
    table_rows,
)
from regraft.models.tensors import on_device
from regraft.models.transport import soft_pseudo_labels
from regraft.models.wrapped.network import dense_copy

_TABLE_STEPS, _WIDE_STEPS = 150, 40
_TABLE_RATE, _WIDE_RATE = 0.02, 0.05
_BATCH = 256
_PRECISION = 3.0  # of the normal prior on each weight
_MOST_WIDE_VALUES = 2**21  # features and edges of the latest domains that wide learners go through
_REGULARISATION = 0.5  # of the transport
_PRIOR_LABELS = 10  # what the model's own answers count for in an estimate of class shares
_SELECTED_WEIGHT = 0.5
_ALL = slice(None)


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
    def of_source(cls, source: Source, fitted: Classifier, memory: Sketch) -> Self:
        """Without a sample, GCAL's memory is held to the answers that it first got."""
        if source.sample:
            scaled = fitted.scale(source.sample.graph)
            # Its held-out labels go on scoring what is forgotten.
            targets = _one_hot(source.sample.training_labels, len(fitted.architecture.classes))
        else:
            scaled, targets = memory.graph, np.exp(memory.log_p)
        log_p, graph = fitted.uncorrected(scaled), scaled.without_labels()
        if not is_wide(fitted.architecture):
            rows = table_rows(fitted.tensors(scaled), fitted.network).cpu().numpy()
            graph = Graph(rows, np.zeros((2, 0), dtype=np.int64))
        counts = [kind.source_labels for kind in _kinds(source)]
        weights = np.outer(counts, targets.sum(axis=1) / targets.sum())
        base = as_opinions(torch.from_numpy(log_p)).numpy()
        return cls(graph, fitted.landmarks.source.moments, targets, weights, base, 0 * base)

    @classmethod
    def of_domain(cls, source: Source, sample: LabelledSample, age: int) -> Self:
        given = sample.labels.given
        counts = np.where(sample.selected, _SELECTED_WEIGHT, 1) * given
        # Pseudo-labels share a weight that the true labels set, however many rows they have.
        guessed = ~given * counts.sum() / max((~given).sum(), counts.sum())
        weights = [k.fading**age * (counts + k.pseudo_labels * guessed) for k in _kinds(source)]
        targets, base = _one_hot(sample.classes, sample.served.shape[1]), sample.record[1]
        offsets = selection_offsets(sample)
        return cls(sample.graph, sample.units, targets, np.array(weights), base, offsets)


def train_learners(
    source: Source, fitted: Classifier, memory: Sketch, samples: LabelledMemory
) -> Learners:
    """``memory`` is the source's. Call it with torch seeded."""
    parts = [_Part.of_domain(source, sample, age) for age, sample in enumerate(reversed(samples))]
    if wide := is_wide(fitted.architecture):
        sizes = np.cumsum([part.graph.x.size + part.graph.num_edges for part in parts])
        parts = parts[: 1 + np.searchsorted(sizes[1:], _MOST_WIDE_VALUES)]
    lesson = _Lesson(source, [_Part.of_source(source, fitted, memory), *parts], fitted.device)
    learners = (_train_wide if wide else _train_table)(lesson, fitted)
    return learners.requires_grad_(False).cpu()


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
        usual = _shares(targets[alike & ~labels.selected], p[alike]).clip(min=1e-3)
        found = targets[alike & labels.selected].sum(axis=0) + usual
        offsets[alike & labels.selected] = np.log(found / found.sum() / usual)
    return offsets


class _Lesson:
    """All the parts' rows, on the device."""

    def __init__(self, source: Source, parts: list[_Part], device: torch.device) -> None:
        def joined(arrays: list[np.ndarray], axis: int = 0) -> Tensor:
            return torch.tensor(np.concatenate(arrays, axis), dtype=torch.float32, device=device)

        self.parts, self.sizes = parts, [len(part.targets) for part in parts]
        self._base = joined([part.base for part in parts])
        self._on_base = joined([np.array([kind.base for kind in _kinds(source)])])[:, None, None]
        self._targets = joined([part.targets for part in parts])
        self._offsets = joined([part.offsets for part in parts])
        self._weights = joined([part.weights for part in parts], axis=1)
        self._class_weights = joined([class_weights(source)])

    @property
    def weights(self) -> Tensor:
        """``[K, n]``, 0 for rows that have no target yet."""
        return self._weights * (self._targets @ self._class_weights)

    def on_base(self, logits: Sequence[Tensor], rows: Tensor | slice) -> Tensor:
        """``[K, n, C]``"""
        return torch.stack(list(logits)) + self._on_base * self._base[rows]

    def losses(self, logits: Tensor, rows: Tensor | slice) -> Tensor:
        """``[K, n]`` cross-entropies."""
        log_p = (logits + self._offsets[rows]).mT.contiguous().log_softmax(dim=1)
        return -(log_p * self._targets[rows].T).sum(dim=1)

    def guess(self, logits: Tensor) -> None:
        """Gconda's pseudo-labels: the answers, transported to the class shares of the labels."""
        scores = (logits.mean(dim=0) - self._class_weights.log()).split(self.sizes)
        for part, targets, own in list(
            zip(self.parts, self._targets.split(self.sizes), scores, strict=True)
        )[1:]:
            if (missing := ~part.targets.any(axis=1)).any():
                log_p, random = own.cpu().numpy()[missing], ~part.offsets.any(axis=1)
                mix = _shares(part.targets[random], softmax(log_p, axis=1))
                guessed = soft_pseudo_labels(log_p, mix, _REGULARISATION)
                targets[torch.tensor(missing)] = targets.new_tensor(guessed)


def _train_table(lesson: _Lesson, fitted: Classifier) -> Learners:
    shape, width = fitted.architecture, lesson.parts[0].graph.num_features
    learners = TableLearners(width, len(shape.classes), shape.task == "graphs").to(fitted.device)
    each = [dense_copy(on_device(part.graph.x, fitted.device)) for part in lesson.parts]
    rows = torch.cat(each)
    in_units = torch.cat(list(map(learners.in_units, each, (p.units for p in lesson.parts))))
    drawn = _drawn(lesson.weights.sum(dim=0), 8 * _BATCH)
    learners.suit(rows[drawn], in_units[drawn])

    def logits(batch: Tensor | slice = _ALL) -> Tensor:
        return lesson.on_base(learners(rows[batch], lambda: in_units[batch], learners.KINDS), batch)

    def losses(steps: int) -> Iterator[Tensor]:
        # The learners share batches, and importance weights give each its own memory.
        shares = lesson.weights / lesson.weights.sum(dim=1, keepdim=True)
        chances = shares.mean(dim=0)
        for batch in _drawn(chances, steps * _BATCH).view(steps, _BATCH):
            weights = shares[:, batch] / chances[batch] / _BATCH
            yield (lesson.losses(logits(batch), batch) * weights).sum()

    return _descend(learners, lesson, losses, logits, _TABLE_STEPS, _TABLE_RATE)


def _train_wide(lesson: _Lesson, fitted: Classifier) -> Learners:
    shape = fitted.architecture
    learners = WideLearners(shape.features, len(shape.classes)).to(fitted.device)
    graph = fitted.tensors(disjoint_union([part.graph for part in lesson.parts]))

    def logits() -> Tensor:
        return lesson.on_base(learners(graph, learners.KINDS), _ALL)

    def losses(steps: int) -> Iterator[Tensor]:
        shares = lesson.weights / lesson.weights.sum(dim=1, keepdim=True)
        for _ in range(steps):
            yield (lesson.losses(logits(), _ALL) * shares).sum()

    return _descend(learners, lesson, losses, logits, _WIDE_STEPS, _WIDE_RATE)


def _descend(
    learners: Learners,
    lesson: _Lesson,
    losses: Callable[[int], Iterator[Tensor]],
    logits: Callable[[], Tensor],
    steps: int,
    rate: float,
) -> Learners:
    """Half of the steps on the labels alone, and the rest with pseudo-labels, slowing to a halt."""
    groups: list[dict[str, Any]] = []
    for kind, labels in zip(learners.KINDS, lesson.weights.sum(dim=1).tolist(), strict=True):
        for value in learners.get_submodule(kind.name).parameters():
            groups.append({"params": value, "weight_decay": _PRECISION / labels * (value.ndim - 1)})
    optimiser = torch.optim.Adam(groups, rate, betas=(0.8, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda at: min(1, 2 - 2 * at / steps))
    for is_second_half in (False, True):
        if is_second_half:
            with torch.no_grad():
                lesson.guess(logits())
        for loss in losses(steps // 2):
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
    return learners


def class_weights(source: Source) -> np.ndarray:
    """``[C]``, as in fitting: the likeliest class is then the best answer for the metric."""
    shares = source.calibration.summary.shares
    weights = np.where(shares > 0, shares, shares[shares > 0].min()) ** -TILTS[source.metric]
    return weights / (weights @ shares)


def _kinds(source: Source) -> tuple[Kind, ...]:
    return (WideLearners if is_wide(source.architecture) else TableLearners).KINDS


def _drawn(chances: Tensor, count: int) -> Tensor:
    return torch.multinomial(chances, count, replacement=True)


def _shares(targets: np.ndarray, p: np.ndarray) -> np.ndarray:
    counts = targets.sum(axis=0) + _PRIOR_LABELS * p.mean(axis=0)
    return counts / counts.sum()


def _one_hot(labels: np.ndarray, classes: int) -> np.ndarray:
    return (labels[:, None] == np.arange(classes)).astype(np.float32)
