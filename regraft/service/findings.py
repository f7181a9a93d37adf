"""Is a model well? The rule, apart from any store."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import sqrt
from typing import NamedTuple

from regraft.schemas import Domain, Estimate, Finding, Model, Run, metric_name

_CLEAR_LOSS = 0.05  # about the mean error of an estimate
_FEWEST_LABELS = 100
_LONGEST_WAIT = timedelta(minutes=15)
_WORST_FIRST = ("alarm", "warning", "unknown", "well")


@dataclass(frozen=True)
class Facts:
    model: Model
    recent: Sequence[Domain] = ()  # ended ones, newest first
    ancestry: Collection[int] = ()  # the current version and its ancestors, as far back as those
    stands_for: int | None = None  # an ancestor that only reruns of earlier domains have changed
    learnt_from: Collection[str] = ()
    failed_rerun: Domain | None = None  # the last one, which need not be recent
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
    def latest_run(self) -> Run | None:
        """None if `current` has since moved to a version that never saw the latest domain."""
        runs = reversed(self.latest.runs if self.latest else [])
        return next((r for r in runs if self.serves(r.version) or self.serves(r.parent)), None)

    @property
    def estimate(self) -> Estimate | None:
        if (run := self.latest_run) is None:
            return None
        is_taken = self.serves(run.version)
        return run.estimated_accuracy_after if is_taken else run.shift.estimated_accuracy

    def serves(self, version: int) -> bool:
        return version in (self.model.version, self.stands_for)


class _Served(NamedTuple):
    """How the current version or an ancestor did on a domain, before it had the labels."""

    name: str
    version: int
    labels: int
    before: float | None
    score: float
    estimate: float
    had_learnt: bool
    finished_at: datetime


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
    for domain in filter(None, [facts.failed_rerun, *facts.recent]):
        if domain.status == "done" and domain.error and not domain.graph_removed_at:
            message = f"The rerun of {domain.name!r} failed: {domain.error}"
            yield Finding(level="warning", kind="rerun_failed", message=message, domain=domain.name)
            break
    if facts.proposal is not None:
        message = f"Version {facts.proposal} is ready. Version {facts.model.version} still serves."
        origin = next((d.name for d in facts.recent if d.version == facts.proposal), None)
        yield Finding(
            level="warning", kind="proposed", message=message, domain=origin, version=facts.proposal
        )


def _of_labels(facts: Facts) -> Iterator[Finding]:
    metric, baseline = metric_name(facts.model.metric), facts.baseline_score
    served = [one for one in _served(facts) if one.labels >= _FEWEST_LABELS]
    for one in served[:1]:
        if baseline is not None and _is_loss(baseline, one.score, one.labels):
            message = (
                f"On {one.labels:,} late labels of {one.name!r}, {metric} is {one.score:.0%}, "
                f"against {baseline:.0%} with no shift."
            )
            message += _won_back(one.before, one.score)
            if one.name in facts.learnt_from:
                message += (
                    f" That was version {one.version}. Version {facts.model.version} has learnt "
                    "from those labels, so only a later domain's can score it."
                )
            yield Finding(level="alarm", kind="measured_fall", message=message, domain=one.name)
    for one in served:
        if one.before is not None and _is_loss(one.before, one.score, one.labels):
            message = (
                f"On {one.labels:,} late labels, the update for {one.name!r} took {metric} "
                f"from {one.before:.0%} to {one.score:.0%}. Consider rolling back."
            )
            yield Finding(level="alarm", kind="harmed", message=message, domain=one.name)
            return


def _served(facts: Facts) -> Iterator[_Served]:
    """Newest first. Labels score a domain's first run alone."""
    for domain in facts.recent:
        if (measured := domain.measured) and (run := domain.runs[0]).parent in facts.ancestry:
            version, score, estimate = run.parent, measured.before, run.shift.estimated_accuracy
            if run.version in facts.ancestry:
                version, score, estimate = run.version, measured.after, run.estimated_accuracy_after
            if score is not None:
                figures = (measured.labels, measured.before, score, estimate.value)
                yield _Served(domain.name, version, *figures, bool(run.experts), run.finished_at)


def _is_loss(expected: float, score: float, labels: int) -> bool:
    """Two standard errors of a share are at most 1 / √N."""
    return expected - score > max(_CLEAR_LOSS, 1 / sqrt(labels))


def _won_back(before: float | None, after: float) -> str:
    """So that a fall is not blamed on the update which softened it."""
    if before is None or after - before < 0.01:
        return ""
    return f" Adapting raised it from {before:.0%}."


def _of_latest(facts: Facts) -> Finding:
    latest, run, estimate = facts.latest, facts.latest_run, facts.estimate
    if not (latest and run and estimate) or (baseline := facts.baseline_accuracy) is None:
        message = f"Version {facts.model.version} has no recent domain to be judged by; send one."
        return Finding(level="unknown", kind="unchecked", message=message)
    message = (
        f"Accuracy on {latest.name!r} is estimated at {estimate.value:.0%} "
        f"({estimate.low:.0%} to {estimate.high:.0%}), against {baseline:.0%} with no shift."
    )
    message += _won_back(run.shift.estimated_accuracy.value, estimate.value)
    adapted = any(r.parent != r.version and facts.serves(r.version) for r in latest.runs)
    kind = "adapted" if adapted else "shifted" if run.shift.shifted else "steady"
    finding = Finding(level="well", kind=kind, message=message, domain=latest.name)
    if baseline - estimate.value <= _CLEAR_LOSS or _labels_vouch(facts, latest, baseline):
        return finding
    fall = {"level": "alarm" if estimate.high < baseline else "warning", "kind": "estimated_fall"}
    if facts.learnt_from:
        return _of_learners(facts, finding, estimate, fall)
    return finding.model_copy(update=fall)


def _labels_vouch(facts: Facts, latest: Domain, baseline: float) -> bool:
    """A measured accuracy outranks an estimated one."""
    return facts.model.metric == "accuracy" and any(
        one.name == latest.name
        and one.labels >= _FEWEST_LABELS
        and baseline - one.score <= _CLEAR_LOSS
        for one in _served(facts)
    )


def _of_learners(facts: Facts, well: Finding, estimate: Estimate, fall: dict[str, str]) -> Finding:
    """An estimate counts what was learnt as a loss, so it is held against earlier estimates.

    Whether those domains went well is for their labels to say.
    """
    message = f"{well.message} The estimate gives no credit for what was learnt from labels"
    labels, scores, estimates = 0, 0.0, 0.0
    for one in (one for one in _served(facts) if one.had_learnt):
        labels += one.labels
        scores += one.labels * one.score
        estimates += one.labels * (one.estimate - _lost_to_learning(facts, one.finished_at))
        if labels >= _FEWEST_LABELS:
            break
    else:
        message += ", and too few labels have scored that yet."
        return well.model_copy(update={**fall, "level": "warning", "message": message})
    score, then = scores / labels, estimates / labels
    message += (
        f". On the latest {labels:,} that scored it, {metric_name(facts.model.metric)} is "
        f"{score:.0%}."
    )
    has_fallen = then - estimate.value > _CLEAR_LOSS or (
        facts.baseline_score is not None and _is_loss(facts.baseline_score, score, labels)
    )
    return well.model_copy(update={**(fall if has_fallen else {}), "message": message})


def _lost_to_learning(facts: Facts, since: datetime) -> float:
    """What later runs took off their own domains' estimates, which no drift can have done."""
    runs = (run for domain in facts.recent for run in domain.runs if run.finished_at > since)
    return sum(
        max(run.shift.estimated_accuracy.value - run.estimated_accuracy_after.value, 0)
        for run in runs
        if run.experts and run.version in facts.ancestry
    )
