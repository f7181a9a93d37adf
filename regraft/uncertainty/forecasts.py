"""What a version is expected to score on one graph, without any labels."""

from collections.abc import Mapping
from statistics import fmean

import numpy as np
from pydantic import BaseModel

from regraft.corrections.assessment import Assessment
from regraft.corrections.class_shares import metric_offsets
from regraft.estimation.score import Rough
from regraft.estimation.summary import Summary
from regraft.tasks.expected import FLAG_FIGURES, Figure, linearised
from regraft.uncertainty.calibration import Scaling
from regraft.uncertainty.decisions import OperatingPoint


class Forecast(BaseModel, frozen=True):
    is_taught: bool  # the version has learnt from labels
    figures: Mapping[Figure, Rough]
    scaling: Scaling = Scaling()  # that calibrates its answers there
    log_odds: float = 0.0  # above which they were flagged

    def scores(self, figure: Figure, log_p: np.ndarray) -> np.ndarray:
        """What the figure is counted on."""
        return OperatingPoint(self.log_odds).decided(log_p) if figure in FLAG_FIGURES else log_p


def forecast(
    assessment: Assessment, log_p: np.ndarray, is_taught: bool, point: OperatingPoint
) -> Forecast:
    """The posterior counts all that was learnt from labels as a loss, so it cannot speak alone.

    A taught version gets the mean of that, of its own confidence, and of the score with no shift.
    On the real streams their errors have opposite signs, and the mean's is a third smaller.
    """
    summary, rows = assessment.calibration.summary, assessment.posterior.rows
    empty = Forecast(is_taught=is_taught, figures={}, log_odds=point.on(log_p).log_odds)
    baselines: dict[Figure, float] = {summary.metric: summary.score, "accuracy": summary.accuracy}
    wanted, figures = list(baselines), {}
    if log_p.shape[1] == 2:
        wanted += FLAG_FIGURES if point.labels(log_p)[rows].any() else ("recall",)
    for figure in wanted:
        rough = assessment.estimator.estimate(figure, scores := empty.scores(figure, log_p))
        if is_taught:
            own = linearised(figure, scores[rows], own_guesses(summary, log_p[rows])).value
            usual = baselines.get(figure, own)
            own = min(own, usual) if figure == "roc_auc" else own
            rough = rough._replace(value=fmean([rough.value, own, usual]))
        figures[figure] = rough
    return empty.model_copy(update={"figures": figures})


def guesses(assessment: Assessment, log_p: np.ndarray, is_taught: bool) -> np.ndarray:
    """``[N, C]`` probabilities of the true classes."""
    if is_taught:
        return own_guesses(assessment.calibration.summary, log_p)
    return assessment.posterior.probabilities(assessment.scores)


def own_guesses(summary: Summary, log_p: np.ndarray) -> np.ndarray:
    return np.exp(without_class_weights(summary).apply(log_p))


def without_class_weights(summary: Summary) -> Scaling:
    return Scaling(offsets=tuple(metric_offsets(summary.metric, summary.shares)))
