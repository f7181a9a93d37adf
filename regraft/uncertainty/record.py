"""A model's track record: what late labels have shown of the answers that it gave before them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from regraft.estimation.score import Rough
from regraft.estimation.summary import Summary
from regraft.graphs.graph import NO_LABEL
from regraft.graphs.sampling import sampled_rows
from regraft.memory.labelled import MOST_LABELLED_DOMAINS, LabelledMemory, Labels
from regraft.models.ensemble import UNTAUGHT
from regraft.schemas import CalibrationReport, Estimate, Metric, ScoreEstimate
from regraft.tasks.expected import Figure
from regraft.tasks.metrics import can_score
from regraft.uncertainty import conformal
from regraft.uncertainty.answers import Answers, PredictionPowered
from regraft.uncertainty.calibration import Scaling, reliability
from regraft.uncertainty.forecasts import Forecast, without_class_weights
from regraft.uncertainty.tracking import Checked, corrected

MOST_RECORDED_DOMAINS = 64
_MOST_VALUES = 2**14  # of one domain's answers
# A domain is one draw of the drift, so it counts as at most so many labels.
_MOST_LABELS = 200


@dataclass(frozen=True, eq=False)
class Evidence:
    """A bounded sample of one domain's labels, with the answers of its first run."""

    name: str
    order: int  # of its arrival
    forecast: Forecast
    before: np.ndarray  # [n, C] log-probabilities
    after: np.ndarray
    classes: np.ndarray  # [n]
    weights: np.ndarray  # [n], which add up to the number of the domain's labels
    measured: Mapping[Figure, Rough] = field(default_factory=dict)
    parent: int = -1  # the versions that gave `before` and `after`
    version: int = -1

    @classmethod
    def of(
        cls,
        name: str,
        order: int,
        forecast: Forecast,
        answers: Answers,
        labels: Labels,
        versions: tuple[int, int],
    ) -> Self | None:
        if not len(rows := np.flatnonzero(labels.evidence != NO_LABEL)):
            return None
        powered, after = PredictionPowered(answers, labels), answers.log_p_after
        measured = {}
        for figure in forecast.figures:
            if _can_measure(figure, scores := forecast.scores(figure, after), labels.evidence):
                measured[figure] = powered.measure(figure, scores)
        kept = rows[sampled_rows(len(rows), max(_MOST_VALUES // after.shape[1], _MOST_LABELS))]
        weights = labels.weights[kept] * len(rows) / labels.weights[kept].sum()
        scored = answers.log_p_before[kept], after[kept], labels.evidence[kept], weights
        return cls(name, order, forecast, *scored, measured, *versions)

    @classmethod
    def of_memory(cls, samples: LabelledMemory, summary: Summary) -> list[Self]:
        """Of domains that only a bundle tells of. They calibrate, and come before all others."""
        found, scaling = [], without_class_weights(summary)
        for order, sample in enumerate(samples, start=-len(samples)):
            if (rows := sample.labels.evidence != NO_LABEL).any():
                is_taught, served = len(sample.record) > len(UNTAUGHT), sample.served[rows]
                forecast = Forecast(is_taught=is_taught, figures={}, scaling=scaling)
                labels = sample.classes[rows], sample.shares[rows] * rows.sum()
                found.append(cls(sample.name, order, forecast, served, served, *labels))
        return found

    @cached_property
    def counts(self) -> np.ndarray:
        """``[n]``: what each label counts for in calibrating."""
        return self.weights * min(1, _MOST_LABELS / self.weights.sum())

    @cached_property
    def scaled(self) -> np.ndarray:
        """Its answers, calibrated as well as they could be without labels."""
        return self.forecast.scaling.apply(self.after)


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """Versions that have learnt from labels err in other ways, so each kind goes by its own."""

    domains: Sequence[Evidence] = ()  # from old to new

    def without(self, name: str) -> Self:
        return type(self)([domain for domain in self.domains if domain.name != name])

    def estimate(
        self, figure: Figure, forecast: Forecast, order: float = np.inf, is_measured: bool = True
    ) -> Estimate:
        """``order`` is the domain's. ``is_measured`` if its own labels scored these answers."""
        rough, alike = forecast.figures[figure], self._alike(forecast.is_taught)
        if known := [domain for domain in alike if figure in domain.measured]:
            checked = [
                Checked(at, domain.forecast.figures[figure], domain.measured[figure])
                for at, domain in enumerate(known)
            ]
            is_known = is_measured and any(domain.order == order for domain in known)
            place = sum(domain.order < order for domain in known) - (0 if is_known else 0.5)
            rough = corrected(rough, place, checked)
        return rough.interval

    def score(
        self, metric: Metric, forecast: Forecast, order: float = np.inf, is_measured: bool = True
    ) -> ScoreEstimate:
        found = self.estimate(metric, forecast, order, is_measured)
        return ScoreEstimate(metric=metric, **dict(found))

    def scaling(self, is_taught: bool) -> Scaling:
        """What labels add to the calibration that a version has without them."""
        return _scaling(self._alike(is_taught)[-MOST_LABELLED_DOMAINS:])

    def cut_off(self, scaling: Scaling, coverage: float) -> float | None:
        """All domains count here, since sets should err on the large side."""
        scores = []
        for domain in self.domains[-MOST_LABELLED_DOMAINS:]:
            values = conformal.conformity(scaling.apply(domain.scaled))
            own = values[np.arange(len(values)), domain.classes]
            scores.append(conformal.Conformity(own, domain.counts))
        return conformal.cut_off(scores, coverage)

    @cached_property
    def calibration(self) -> CalibrationReport:
        """Each domain's probabilities are calibrated by the labels of those before it alone."""
        if not (domains := self.domains[-MOST_LABELLED_DOMAINS:]):
            return CalibrationReport(domains=0, labels=0, served=None, calibrated=None)
        earlier = (TrackRecord([d for d in self.domains if d.order < one.order]) for one in domains)
        calibrated = [
            record.scaling(one.forecast.is_taught).apply(one.scaled)
            for record, one in zip(earlier, domains, strict=True)
        ]
        classes = np.concatenate([one.classes for one in domains])
        weights = np.concatenate([one.weights for one in domains])
        return CalibrationReport(
            domains=len(domains),
            labels=len(classes),
            served=reliability(np.vstack([one.after for one in domains]), classes, weights),
            calibrated=reliability(np.vstack(calibrated), classes, weights),
        )

    def _alike(self, is_taught: bool) -> list[Evidence]:
        return [domain for domain in self.domains if domain.forecast.is_taught == is_taught]


def _can_measure(figure: Figure, scores: np.ndarray, classes: np.ndarray) -> bool:
    if figure == "precision":
        return bool(scores[classes != NO_LABEL, 1].any())
    return bool((classes == 1).any()) if figure == "recall" else can_score(figure, classes)


def _scaling(domains: Sequence[Evidence]) -> Scaling:
    if not domains:
        return Scaling()
    classes = np.arange(domains[0].after.shape[1])
    targets = [
        (one.classes[:, None] == classes) * one.counts[:, None] * conformal.FADING**age
        for age, one in enumerate(reversed(domains))
    ]
    return Scaling.fit(np.vstack([one.scaled for one in reversed(domains)]), np.vstack(targets))
