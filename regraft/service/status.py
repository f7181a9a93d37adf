"""Gathering each model's status, with work that does not grow with its stream."""

from dataclasses import replace

from regraft.errors import RegraftError
from regraft.schemas import CURRENT, ModelStatus, Page, PageRequest
from regraft.service.domains import Domains
from regraft.service.findings import Facts, findings
from regraft.service.paging import paged
from regraft.service.serving import Serving
from regraft.service.stores.records import ModelRecord, now
from regraft.service.stores.state import ModelState
from regraft.service.stores.store import Store

_RECENT_DOMAINS = 20
_RECENT_EVENTS = 200
_STALE = "This server cannot load the current version, so the last one that it had serves."


class Statuses:
    def __init__(self, store: Store, serving: Serving, domains: Domains) -> None:
        self._store, self._serving, self._domains = store, serving, domains

    def page(self, request: PageRequest) -> Page[ModelStatus]:
        return paged(request, self._store.models.page, self._status, lambda s: s.model.name)

    def _status(self, model: ModelRecord) -> ModelStatus:
        state = ModelState(self._store.database.reader, model)
        head = state.head()
        first = state.domains.find(head.name) if head else None
        facts = Facts(model.view, recent=[], queued=state.queue_length(), proposal=_proposal(state))
        if first:
            facts = replace(facts, waited=now() - first.view.created_at)
        try:
            ended = PageRequest(
                limit=_RECENT_DOMAINS, order="desc", after=head.name if head else None
            )
            recent = [self._domains.view(state, record) for record in state.domains.page(ended)]
            facts = replace(facts, recent=[domain for domain in recent if domain.ended])
            facts = self._with_current_version(state, facts)
        except RegraftError as fault:  # one model's lost blobs must not hide the others
            facts = replace(facts, fault=str(fault))
        return ModelStatus(
            model=model.view,
            findings=findings(facts),
            estimated_accuracy=facts.estimate,
            estimated_at=facts.latest.finished_at if facts.latest and facts.estimate else None,
            baseline_accuracy=facts.baseline_accuracy,
            baseline_score=facts.baseline_score,
            domains=len(state.domains),
            versions=len(state.versions),
            queued=facts.queued,
            running=head.name if head and not head.is_free else None,
            revision=model.latest_event,
        )

    def _with_current_version(self, state: ModelState, facts: Facts) -> Facts:
        answerer = self._serving.resolve(state.name, CURRENT)
        summary = answerer.version.source.calibration.summary
        fault = _STALE if answerer.warnings else None
        return replace(
            facts, baseline_accuracy=summary.accuracy, baseline_score=summary.score, fault=fault
        )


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
