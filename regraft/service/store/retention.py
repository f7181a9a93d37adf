"""Removing what a model's retention no longer covers, oldest first and a batch at a time."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from itertools import takewhile
from typing import TypeVar

from regraft.schemas import Retention
from regraft.service.store import queueing
from regraft.service.store.records import DomainRecord, EventRecord, VersionRecord, now
from regraft.service.store.state import ModelState

Entry = TypeVar("Entry")

_BATCH = 20


def is_due(state: ModelState) -> bool:
    finders = (_graphs, _domains, _versions, _events)
    return state.model.view.retention != Retention() and any(find(state) for find in finders)


def prune(state: ModelState) -> None:
    graphs, domains = _graphs(state), _domains(state)
    versions, events = _versions(state), _events(state)
    for domain in graphs:
        queueing.drop_graph(state, domain)
    for domain in domains:
        queueing.drop_labels_and_probe(state, domain)
        state.session.delete(state.graphs_table, domain.view.name)
        state.domains.delete(domain.view.name)
    for version in versions:
        state.versions.delete(version.version)
    for event in events:
        state.events.delete(event.view.id)


def _graphs(state: ModelState) -> list[DomainRecord]:
    if (most := state.model.view.retention.graphs) is None:
        return []
    excess = min(state.session.count(state.graphs_table) - most, _BATCH)
    rows = state.session.scan(state.graphs_table, excess) if excess > 0 else []
    found = (state.domains.find(name) for name, _ in rows)
    return [domain for domain in found if domain and not domain.view.awaits_rerun]


def _domains(state: ModelState) -> list[DomainRecord]:
    """One whose probe still guards the current version goes by age alone, so it can be erased."""
    most, probes = state.model.view.retention.domains, state.version().probe_blobs
    oldest = state.domains.oldest(_BATCH + len(probes))
    excess = 0 if most is None else len(state.domains) - state.queue_length() - most
    ended = takewhile(lambda d: d.view.ended, (d for d in oldest if not d.view.awaits_rerun))
    return [
        domain
        for domain in _beyond(state, ended, excess, _ended_at)
        if domain.probe_blob not in probes or _has_expired(state, _ended_at(domain))
    ]


def _versions(state: ModelState) -> list[VersionRecord]:
    most, aliased = state.model.view.retention.versions, set(state.aliases.values())
    oldest = state.versions.oldest(_BATCH + len(aliased))
    excess = 0 if most is None else len(state.versions) - most
    beyond = _beyond(state, oldest, excess, lambda version: version.created_at)
    return [version for version in beyond if version.version not in aliased]


def _events(state: ModelState) -> list[EventRecord]:
    most = state.model.view.retention.events
    excess = 0 if most is None else len(state.events) - most
    return _beyond(state, state.events.oldest(_BATCH), excess, lambda e: e.view.created_at)


def _beyond(
    state: ModelState, oldest: Iterable[Entry], excess: int, dated: Callable[[Entry], datetime]
) -> list[Entry]:
    """The first ``excess`` entries, and those after them that have expired."""
    found: list[Entry] = []
    for entry in oldest:
        if len(found) >= excess and not _has_expired(state, dated(entry)):
            break
        found.append(entry)
    return found


def _has_expired(state: ModelState, date: datetime) -> bool:
    days = state.model.view.retention.days
    return days is not None and now() - date > timedelta(days=days)


def _ended_at(domain: DomainRecord) -> datetime:
    """For the first time. A rerun does not make its data any younger."""
    view = domain.view
    ended_at = view.earlier_runs[0].finished_at if view.earlier_runs else view.finished_at
    assert ended_at is not None
    return ended_at
