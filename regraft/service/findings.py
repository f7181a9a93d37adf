"""Is a model well? The rule, apart from any store."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from math import sqrt

from regraft.schemas import Domain, Estimate, Finding, Measured, Model, metric_name

_CLEAR_LOSS = 0.05  # about the mean error of an estimate
_FEWEST_LABELS = 100
_LONGEST_WAIT = timedelta(minutes=15)
_WORST_FIRST = ("alarm", "warning", "unknown", "well")


@dataclass(frozen=True)
class Facts:
    model: Model
    recent: Sequence[Domain]  # ended ones, newest first
    baseline_accuracy: float | None = None
    baseline_score: float | None = None
    fault: str | None = None  # why the current version cannot be loaded
    proposal: int | None = None
    queued: int = 0
    waited: timedelta = timedelta()  # by the head of the queue

    @property
    def latest(self) -> Domain | None:
        return next((domain for domain in self.recent if domain.status == "done"), None)

    @property
    def estimate(self) -> Estimate | None:
        """None if `current` has since moved to a version that never saw the latest domain."""
        if (latest := self.latest) and latest.shift:
            if latest.version == self.model.version:
                return latest.estimated_accuracy_after
            if latest.parent == self.model.version:
                return latest.shift.estimated_accuracy
        return None


def findings(facts: Facts) -> list[Finding]:
    """Worst first, and never none."""
    found, latest = [*_of_work(facts), *_of_labels(facts)], _of_latest(facts)
    if not any((f.kind, f.domain) == ("measured_fall", latest.domain) for f in found):
        found.append(latest)
    if any(finding.level != "well" for finding in found):
        found = [finding for finding in found if finding.level != "well"]
    return sorted(found, key=lambda finding: _WORST_FIRST.index(finding.level))


def _of_work(facts: Facts) -> Iterator[Finding]:
    if facts.fault:
        yield Finding(level="alarm", kind="unavailable", message=facts.fault)
    if facts.model.paused:
        message = f"No domain runs until the pause ends. Waiting: {facts.queued}."
        yield Finding(level="warning", kind="paused", message=message)
    elif facts.waited > _LONGEST_WAIT:
        minutes = facts.waited // timedelta(minutes=1)
        message = f"A domain was sent {minutes:,} minutes ago and has not ended; check the workers."
        yield Finding(level="alarm", kind="stuck", message=message)
    tried = [domain for domain in facts.recent if domain.status != "cancelled"]
    if failed := [d for d in tried if d.status == "failed" and not d.graph_removed_at]:
        others = f" (and {len(failed) - 1} more)" if len(failed) > 1 else ""
        yield Finding(
            level="alarm" if failed[0] is tried[0] else "warning",
            kind="failed",
            message=f"{failed[0].name!r}{others} failed: {failed[0].error}",
            domain=failed[0].name,
        )
    if facts.proposal is not None:
        message = f"Version {facts.proposal} is ready. Version {facts.model.version} still serves."
        origin = next((d.name for d in facts.recent if d.version == facts.proposal), None)
        yield Finding(
            level="warning", kind="proposed", message=message, domain=origin, version=facts.proposal
        )


def _of_labels(facts: Facts) -> Iterator[Finding]:
    metric, served = metric_name(facts.model.metric), _served_scores(facts)
    for name, measured, score in served[:1]:
        if facts.baseline_score is not None and _is_loss(facts.baseline_score, score, measured):
            message = (
                f"On {measured.labels:,} late labels of {name!r}, {metric} is {score:.0%}, "
                f"against {facts.baseline_score:.0%} with no shift."
            )
            message += _won_back(measured.before, score)
            yield Finding(level="alarm", kind="measured_fall", message=message, domain=name)
    for name, measured, score in served:
        if measured.before is not None and _is_loss(measured.before, score, measured):
            message = (
                f"On {measured.labels:,} late labels, the update for {name!r} took {metric} "
                f"from {measured.before:.0%} to {score:.0%}. Consider rolling back."
            )
            yield Finding(level="alarm", kind="harmed", message=message, domain=name)
            return


def _served_scores(facts: Facts) -> list[tuple[str, Measured, float]]:
    """Of well-labelled domains, by the current version or its ancestors. Newest first."""
    ancestry: set[int | None] = {facts.model.version}
    scores = []
    for domain in facts.recent:
        if domain.status == "done" and domain.version in ancestry:
            ancestry.add(domain.parent)
        measured = domain.measured
        if measured and measured.labels >= _FEWEST_LABELS and domain.parent in ancestry:
            score = measured.after if domain.version in ancestry else measured.before
            scores += [] if score is None else [(domain.name, measured, score)]
    return scores


def _is_loss(expected: float, score: float, measured: Measured) -> bool:
    """Two standard errors of a share are at most 1 / √N."""
    return expected - score > max(_CLEAR_LOSS, 1 / sqrt(measured.labels))


def _won_back(before: float | None, after: float) -> str:
    """So that a fall is not blamed on the update which softened it."""
    if before is None or after - before < 0.01:
        return ""
    return f" Adapting raised it from {before:.0%}."


def _of_latest(facts: Facts) -> Finding:
    latest, estimate, baseline = facts.latest, facts.estimate, facts.baseline_accuracy
    if not (latest and latest.shift and estimate) or baseline is None:
        message = f"Version {facts.model.version} has no recent domain to be judged by; send one."
        return Finding(level="unknown", kind="unchecked", message=message)
    message = (
        f"Accuracy on {latest.name!r} is estimated at {estimate.value:.0%} "
        f"({estimate.low:.0%} to {estimate.high:.0%}), against {baseline:.0%} with no shift."
    )
    message += _won_back(latest.shift.estimated_accuracy.value, estimate.value)
    adapted = latest.parent != latest.version == facts.model.version
    kind = "adapted" if adapted else "shifted" if latest.shift.shifted else "steady"
    finding = Finding(level="well", kind=kind, message=message, domain=latest.name)
    if baseline - estimate.value <= _CLEAR_LOSS or _labels_vouch(facts, latest, baseline):
        return finding
    level = "alarm" if estimate.high < baseline else "warning"
    return finding.model_copy(update={"level": level, "kind": "estimated_fall"})


def _labels_vouch(facts: Facts, latest: Domain, baseline: float) -> bool:
    """A measured accuracy outranks an estimated one."""
    return facts.model.metric == "accuracy" and any(
        name == latest.name and baseline - score <= _CLEAR_LOSS
        for name, _, score in _served_scores(facts)
    )
