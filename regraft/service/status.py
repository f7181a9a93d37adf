"""Gathering each model's status, with work that does not grow with its stream."""

from collections.abc import Sequence
from dataclasses import replace

from regraft.errors import RegraftError
from regraft.schemas import CURRENT, Domain, ModelStatus, Page, PageRequest
from regraft.service.domains import Domains
from regraft.service.findings import Facts, findings
from regraft.service.inference.resolver import Resolver
from regraft.service.paging import paged
from regraft.service.store.records import ModelRecord, VersionRecord, now
from regraft.service.store.state import ModelState
from regraft.service.store.store import Store

_RECENT_DOMAINS = 20
_RECENT_EVENTS = 200
_MOST_VERSIONS_READ = 50
_STALE = "This server cannot load the current version, so the last one that it had serves."


class Statuses:
    def __init__(self, store: Store, resolver: Resolver, domains: Domains) -> None:
        self._store, self._resolver, self._domains = store, resolver, domains

    def page(self, request: PageRequest) -> Page[ModelStatus]:
        return paged(request, self._store.models.page, self.of_model, lambda s: s.model.name)

    def of_model(self, model: ModelRecord) -> ModelStatus:
        state = ModelState(self._store.database.reader, model)
        head = state.head()
        first = state.domains.find(head.name) if head else None
        facts = Facts(model.view, queued=state.queue_length(), proposal=_proposal(state))
        if first:
            facts = replace(facts, waited=now() - first.queued_at)
        try:
            facts = self._with_stream(state, facts)
            facts = self._with_current_version(state, facts)
        except RegraftError as fault:  # one model's lost blobs must not hide the others
            facts = replace(facts, fault=str(fault))
        return ModelStatus(
            model=model.view,
            findings=findings(facts),
            estimated_accuracy=facts.estimate,
            estimated_at=run.finished_at if (run := facts.latest_run) else None,
            baseline_accuracy=facts.baseline_accuracy,
            baseline_score=facts.baseline_score,
            domains=len(state.domains),
            versions=len(state.versions),
            queued=facts.queued,
            running=head.name if head and not head.is_free else None,
            revision=model.latest_event,
        )

    def _with_stream(self, state: ModelState, facts: Facts) -> Facts:
        records, current = state.recent_domains(_RECENT_DOMAINS), state.version()
        recent = [self._domains.view(state, record).without_rerun() for record in records]
        failed = state.domains.find(name) if (name := state.model.failed_rerun) else None
        return replace(
            facts,
            recent=recent,
            ancestry=_ancestry(state, current, recent),
            stands_for=current.stands_for,
            learnt_from=current.learnt_from,
            failed_rerun=failed.view if failed else None,
        )

    def _with_current_version(self, state: ModelState, facts: Facts) -> Facts:
        predictor = self._resolver.resolve(state.name, CURRENT)
        summary = predictor.version.source.calibration.summary
        fault = _STALE if predictor.warnings else None
        return replace(
            facts, baseline_accuracy=summary.accuracy, baseline_score=summary.score, fault=fault
        )


def _ancestry(state: ModelState, current: VersionRecord, recent: Sequence[Domain]) -> set[int]:
    """As far back as the recent domains. Their runs tell most parents, which spares reading."""
    runs = [run for domain in recent for run in domain.runs]
    parents = {run.version: run.parent for run in runs if run.decision != "kept"}
    oldest, unread = min((run.parent for run in runs), default=current.version), _MOST_VERSIONS_READ
    found = {number := current.version}
    while number > oldest:
        if number not in parents:
            version = state.versions.find(number) if (unread := unread - 1) else None
            if version is None or version.parent is None:
                break
            parents[number] = version.parent
        found.add(number := parents[number])
    return found


def _proposal(state: ModelState) -> int | None:
    """The newest version, if it was put forward and `current` has not moved since."""
    newest = state.model.latest_version
    if newest == state.model.view.version or state.versions.find(newest) is None:
        return None
    for record in state.events.page(PageRequest(limit=_RECENT_EVENTS, order="desc")):
        if record.view.alias == CURRENT:
            return None
        if record.view.action in ("domain.proposed", "version.uploaded"):
            return newest
    return None
