"""Changes to a model's domains: into the queue, out of it, labelled and erased."""

from regraft.errors import BusyError, ConflictError
from regraft.schemas import Domain
from regraft.service.stores.base import Head
from regraft.service.stores.records import Actor, DomainRecord, now
from regraft.service.stores.state import ModelState


def already_has(state: ModelState, sent: Domain, most_queued: int) -> DomainRecord | None:
    """The stored domain, if sending it again is no new work. Raises if it cannot be queued."""
    if stored := state.domains.find(sent.name):
        stored.view.require_same(sent.graph_hash, sent.settings)
        if stored.view.status not in ("failed", "cancelled"):
            return stored
    require_room(state, most_queued)
    return None


def require_room(state: ModelState, most_queued: int) -> None:
    if state.queue_length() >= most_queued:
        why = "it is paused" if state.model.view.paused else "send it again once some have ended"
        raise BusyError(
            f"the model {state.name!r} has {most_queued} domains waiting, which is the limit "
            f"(--max-queue); {why}"
        )


def submit(
    state: ModelState, domain: DomainRecord, most_queued: int, actor: Actor
) -> tuple[DomainRecord, bool]:
    """The stored domain, and whether work was queued. One sent anew goes to the back."""
    name = domain.view.name
    if stored := already_has(state, domain.view, most_queued):
        return stored, False
    if earlier := state.domains.find(name):
        domain = domain.changed(labels_revision=earlier.labels_revision)
        state.session.delete(state.graphs_table, name)
    state.save(latest_ticket=state.model.latest_ticket + 1)
    domain = domain.changed(ticket=state.model.latest_ticket, request_id=actor.request_id)
    state.domains.append(name, domain)
    if state.head() is None:
        state.offer_work(True)
    state.session.enqueue(state.queue, domain.ticket, name)
    state.log(actor, "domain.queued", domain=name)
    return domain, True


def hand_back(state: ModelState, head: Head, counted: bool = False) -> None:
    domain = state.domain(head.name)
    attempts = domain.view.attempts - (not counted)
    state.save_domain(domain.showing(status="queued", started_at=None, attempts=attempts))
    state.session.end_lease(state.queue, head)
    state.offer_work(True)  # other models get their turn before it is tried again


def end(
    state: ModelState, domain: DomainRecord, actor: Actor, note: str | None = None
) -> DomainRecord:
    """Take a domain, already showing how it ended, out of the queue."""
    domain = domain.showing(finished_at=now())
    view, head, others_wait = domain.view, state.head(), state.queue_length() > 1
    if head and head.ticket == domain.ticket:
        state.session.end_lease(state.queue, head)
        state.offer_work(others_wait)
    state.session.dequeue(state.queue, domain.ticket)
    state.save_domain(domain)
    state.session.put(state.graphs_table, view.name, b"")
    outcome, counts = view.decision or view.status, state.model.outcomes
    state.save(outcomes={**counts, outcome: counts.get(outcome, 0) + 1})
    versions = {"version": view.version, "previous_version": view.parent}
    state.log(actor, f"domain.{outcome}", domain=view.name, note=note, **versions)
    return domain


def cancel_or_erase(state: ModelState, name: str, actor: Actor) -> tuple[DomainRecord, list[str]]:
    """The domain as it now stands, and the blobs that were erased."""
    domain = state.domain(name)
    if not domain.view.ended:
        return end(state, domain.showing(status="cancelled"), actor), []
    blobs = [*domain.blobs, *filter(None, [domain.probe_blob])]
    drop_labels_and_probe(state, domain)
    domain = domain.changed(
        answers_blob=None, probe_blob=None, labels_revision=domain.labels_revision + 1
    )
    state.log(actor, "domain.erased", domain=name)
    return drop_graph(state, domain), blobs


def drop_graph(state: ModelState, domain: DomainRecord) -> DomainRecord:
    removed_at = domain.view.graph_removed_at or now()
    domain = domain.changed(graph_blob=None).showing(graph_removed_at=removed_at)
    state.save_domain(domain)
    state.session.delete(state.graphs_table, domain.view.name)
    return domain


def drop_labels_and_probe(state: ModelState, domain: DomainRecord) -> None:
    state.session.delete(state.labels_table, domain.view.name)
    state.references.revoke(domain.probe_blob)


def require_graph(domain: DomainRecord) -> str:
    if domain.graph_blob is None:
        raise ConflictError(
            f"the domain {domain.view.name!r} takes no more labels: its graph has been erased, "
            "or removed by the model's retention"
        )
    return domain.graph_blob


def swap_labels(state: ModelState, read: DomainRecord, labels: bytes, actor: Actor) -> bool:
    """Replace them, unless they or the graph have changed since the domain was ``read``."""
    name = read.view.name
    domain = state.domain(name)
    if (domain.labels_revision, domain.graph_blob) != (read.labels_revision, read.graph_blob):
        return False
    state.save_domain(domain.changed(labels_revision=domain.labels_revision + 1))
    state.session.put(state.labels_table, name, labels)
    state.log(actor, "domain.labelled", domain=name)
    return True
