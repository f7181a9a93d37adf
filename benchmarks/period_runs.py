"""How good the figures were that regraft gave for each period, before its labels came."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from regraft.adaptation.backtest import Period
from regraft.estimation.summary import Summary
from regraft.graphs.graph import NO_LABEL
from regraft.tasks.metrics import score
from regraft.uncertainty import verdict
from regraft.uncertainty.calibration import reliability
from regraft.uncertainty.postprocessing import Outputs

_COVERAGE = 0.9
_FALLEN, _HEALTHY = 0.1, 0.03  # how far a period lies under the baseline


def period_figures(
    summary: Summary,
    periods: Sequence[Period],
    truths: Sequence[np.ndarray],
    revealed: Sequence[np.ndarray],
) -> dict[str, list[float]]:
    found: dict[str, list[float]] = defaultdict(list)
    pooled, last = [], np.zeros(0)
    for period, truth, told in zip(periods, truths, revealed, strict=True):
        known, served = truth != NO_LABEL, period.outcome.log_p_before
        estimate, true = (
            period.outcome.report.shift.estimated_score,
            score(summary.metric, served, truth),
        )
        assert estimate and true is not None
        found["error of the estimate"].append(abs(estimate.value - true))
        found["its interval holds"].append(estimate.low <= true <= estimate.high)
        found["its width"].append(estimate.high - estimate.low)

        given, y = (
            period.postprocessor.process(served[known], Outputs(True, _COVERAGE)),
            truth[known],
        )
        pooled.append((served[known], given.log_p, y))
        found["calibration error by period"].append(
            reliability(given.log_p, y, np.ones(len(y))).error
        )
        assert given.sets is not None
        all_sets = {"sets": given.sets}
        if len(last):
            rank = int((1 - _COVERAGE) * (len(last) + 1)) - 1
            all_sets["split conformal"] = served[known] >= (last[rank] if rank >= 0 else -np.inf)
            all_sets["sets, on those periods"] = given.sets
        for name, sets in all_sets.items():
            found[f"{name}: coverage"].append(sets[np.arange(len(y)), y].mean())
            found[f"{name}: size"].append(sets.sum(axis=1).mean() / 100)
        last = np.sort(served[told != NO_LABEL, told[told != NO_LABEL]])

        level = _verdict(summary, period)
        loss = summary.score - (score(summary.metric, period.outcome.log_p_after, truth) or 0)
        if loss >= _FALLEN:
            found["not well, when fallen"].append(level != "well")
        elif loss <= _HEALTHY:
            found["an alarm, when healthy"].append(level == "alarm")
    *both, y = map(np.concatenate, zip(*pooled, strict=True))
    for name, log_p in zip(("as served", "calibrated"), both, strict=True):
        found[f"calibration error, {name}"].append(reliability(log_p, y, np.ones(len(y))).error)
    return dict(found)


def _verdict(summary: Summary, period: Period) -> str:
    """Once the period's own labels have come, and before its rerun."""
    outcome, record = period.outcome, period.record
    ancestry = {number for d in record.domains for number in (d.parent, d.version)}
    labels = verdict.by_labels(record, ancestry, summary.metric, summary.score)
    if labels.has_fallen or labels.harm:
        return "alarm" if labels.is_newest_low or labels.harm else "warning"
    if labels.vouches_for(name := outcome.report.name or "", summary.score):
        return "well"
    order = next((d.order for d in record.domains if d.name == name), np.inf)
    estimate = record.score(summary.metric, outcome.forecast, order)
    has_cause = bool(outcome.report.shift.shifted or labels.pooled)
    return verdict.by_estimate(estimate, summary.score, has_cause)
