"""What was answered for a domain before its labels came, and what those labels say of it."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from regraft.estimation.score import Rough
from regraft.graphs.graph import NO_LABEL
from regraft.graphs.sampling import sampled_rows
from regraft.memory.labelled import Labels
from regraft.models.ensemble import UNTAUGHT, as_opinions
from regraft.schemas import Measured, Metric
from regraft.tasks.expected import Figure, linearised
from regraft.tasks.metrics import score
from regraft.uncertainty.calibration import Scaling

_MOST_UNLABELLED = 20_000
_LEAST_CHANCE = 1e-4  # float16 rounds smaller ones away


@dataclass(frozen=True, eq=False)
class Answers:
    """On its arrival, and at the end of its first run. An older store may lack the last three."""

    log_p_before: np.ndarray  # [N, C]
    log_p_after: np.ndarray
    record: np.ndarray | None = None  # [K, N, C] float16: each expert's opinion on arrival
    guesses: np.ndarray | None = None  # [N, C] float16 probabilities of the true classes
    disputed: np.ndarray | None = None  # [N], where a candidate worth having would answer otherwise

    @property
    def opinions(self) -> np.ndarray:
        if self.record is not None:
            return self.record
        return np.stack([as_opinions(torch.tensor(self.log_p_before)).numpy()] * len(UNTAUGHT))

    @property
    def chances(self) -> np.ndarray:
        guesses = np.exp(self.log_p_after) if self.guesses is None else self.guesses
        chances = guesses.astype(np.float64).clip(min=_LEAST_CHANCE)
        return chances / chances.sum(axis=1, keepdims=True)

    def measured(
        self, metric: Metric, labels: Labels, parent: int, version: int, selected: bool = False
    ) -> Measured | None:
        """By the labels that are evidence, or else by the selected ones."""
        classes = np.where(labels.selected == selected, labels.classes, NO_LABEL)
        weights = None if selected else labels.weights
        if (classes == NO_LABEL).all():
            return None
        return Measured(
            metric=metric,
            before=score(metric, self.log_p_before, classes, weights),
            after=score(metric, self.log_p_after, classes, weights),
            labels=int((classes != NO_LABEL).sum()),
            parent=parent,
            version=version,
        )


class PredictionPowered:
    """Prediction-powered inference (Angelopoulos et al., 2023), for any figure of one domain.

    The figure is taken with the labels where there are any, and with guesses elsewhere. Each
    label's departure from its guess then stands for w - 1 of the unlabelled items:

        figure(labels, guesses) + Σ (w - 1) · influence · (label - guess)
    """

    def __init__(self, answers: Answers, labels: Labels) -> None:
        """Some of ``labels`` must be evidence."""
        known, guesses = labels.evidence != NO_LABEL, answers.chances
        self._labelled, others = np.flatnonzero(known), np.flatnonzero(~known)
        self._rows = np.append(self._labelled, others[sampled_rows(len(others), _MOST_UNLABELLED)])
        self._truth = np.eye(guesses.shape[1])[labels.evidence[known]]
        self._unseen = np.maximum(labels.weights[known] - 1, 0)
        # Ratios and rankings are linear only near the truth, so the guesses move there first.
        log_guesses = np.log(guesses[self._rows])
        scaling = Scaling.fit(log_guesses[: known.sum()], self._truth)
        self._guesses, rest = np.split(np.exp(scaling.apply(log_guesses)), [known.sum()])
        self._members = np.vstack([self._truth, rest * len(others) / max(len(rest), 1)])
        links = np.zeros((2, 0), dtype=np.int64) if labels.links is None else labels.links
        self._links = np.searchsorted(self._labelled, links[:, known[links].all(axis=0)])

    def measure(self, figure: Figure, scores: np.ndarray) -> Rough:
        found = linearised(figure, scores[self._rows], self._members)
        own = found._replace(influence=found.influence[: len(self._truth)])
        departures = (own.influence * (self._truth - self._guesses)).sum(axis=1)
        scales = np.sqrt(self._unseen * (self._unseen + 1))
        seen = scales * (departures - departures.mean())
        # A few labels may all happen to agree with their guesses, which proves no certainty.
        variance = max(seen @ seen, scales**2 @ own.variances(self._guesses))
        together = 2 * max(seen[self._links[0]] @ seen[self._links[1]], 0)
        value = float(np.clip(found.value + self._unseen @ departures, 0, 1))
        return Rough(value, math.sqrt(variance + together))
