"""Gathering each model's status, with work that does not grow with its stream."""

import threading
from dataclasses import replace

from cachetools import LRUCache, cachedmethod

from regraft.errors import RegraftError
from regraft.schemas import CURRENT, ModelStatus, Page, PageRequest, ScoreEstimate
from regraft.service.findings import Facts, findings
from regraft.service.inference.resolver import Resolver
from regraft.service.paging import paged
from regraft.service.store.records import ModelRecord, now
from regraft.service.store.state import ModelState
from regraft.service.store.store import Store
from regraft.service.track_records import TrackRecords
from regraft.uncertainty.record import TrackRecord
from regraft.uncertainty.verdict import ByLabels, by_labels

_RECENT_DOMAINS = 20
_RECENT_EVENTS = 200
_CACHED_PARENTS = 2**16
_STALE = "This server cannot load the current version, so the last one that it had serves."


class Statuses:
    def __init__(self, store: Store, resolver: Resolver, records: TrackRecords) -> None:
        self._store, self._resolver, self._records = store, resolver, records
        self._judged: LRUCache[object, ByLabels] = LRUCache(256)
        self._parents: LRUCache[object, int | None] = LRUCache(_CACHED_PARENTS)
        self._lock = threading.Lock()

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
            facts = self._with_scores(state, facts)
        except RegraftError as fault:  # one model's lost blobs must not hide the others
            facts = replace(facts, fault=str(fault))
        return ModelStatus(
            model=model.view,
            findings=findings(facts),
            estimated_accuracy=facts.estimate,
            estimated_score=facts.score,
            measured_score=facts.labels.pooled,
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
        recent = [record.view.without_rerun() for record in records]
        failed = state.domains.find(name) if (name := state.model.failed_rerun) else None
        return replace(
            facts,
            recent=recent,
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

    def _with_scores(self, state: ModelState, facts: Facts) -> Facts:
        record = self._records.of_bundle(state, state.version().bundle_blob)
        labels = self._by_labels(state, record, facts)
        if not ((latest := facts.latest) and (run := facts.latest_run)):
            return replace(facts, labels=labels)
        score = run.estimated_score if facts.serves(run.version) else run.shift.estimated_score
        if facts.serves(latest.version or 0) and (domain := state.domains.find(latest.name)):
            score = self._records.estimated_score(state, domain)
        if score is None and facts.estimate and facts.model.metric == "accuracy":  # an older store
            score = ScoreEstimate(metric="accuracy", **dict(facts.estimate))
        return replace(facts, labels=labels, score=score)

    @cachedmethod(
        lambda self: self._judged,
        key=lambda _self, state, record, _facts: (
            state.model.id,
            state.model.latest_event,
            len(record.domains),
        ),
        lock=lambda self: self._lock,
    )
    def _by_labels(self, state: ModelState, record: TrackRecord, facts: Facts) -> ByLabels:
        """A retention may have removed a version, whose domain then still tells its parent."""
        runs = [run for domain in facts.recent for run in domain.runs]
        parents = {run.version: run.parent for run in runs if run.decision != "kept"}
        parents |= {d.version: d.parent for d in record.domains if d.version != d.parent}
        number, ancestry = facts.model.version, {facts.model.version}
        oldest = min((domain.parent for domain in record.domains), default=number)
        while number > oldest:
            parent = parents[number] if number in parents else self._parent(state, number)
            if parent is None:
                break
            ancestry.add(number := parent)
        return by_labels(record, ancestry, facts.model.metric, facts.baseline_score or 0)

    @cachedmethod(
        lambda self: self._parents,
        key=lambda _self, state, number: (state.model.id, number),
        lock=lambda self: self._lock,
    )
    def _parent(self, state: ModelState, number: int) -> int | None:
        return version.parent if (version := state.versions.find(number)) else None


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
