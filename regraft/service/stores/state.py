"""All that is stored of one model."""

from typing import Any

from regraft.errors import NotFoundError, quoted
from regraft.schemas import CURRENT, Event, PageRequest
from regraft.service.stores import ledger
from regraft.service.stores.base import Head, Session
from regraft.service.stores.records import (
    Actor,
    DomainRecord,
    EventRecord,
    ModelRecord,
    VersionRecord,
    now,
)
from regraft.service.stores.table import Table

# By model name, in the order of their turns: the ids of those with a domain to work on.
WAITING = "waiting"


def model_table(session: Session) -> Table[ModelRecord]:
    return Table(session, "models", ModelRecord)


class ModelState:
    def __init__(self, session: Session, model: ModelRecord) -> None:
        self.session, self.model, self.name = session, model, model.view.name
        self.references = ledger.References(session, model.id)
        self.versions = Table(session, f"{model.id}:versions", VersionRecord, self.references)
        self.domains = Table(session, f"{model.id}:domains", DomainRecord, self.references)
        self.events = Table(session, f"{model.id}:events", EventRecord)
        self.queue = model.id
        self.labels_table = f"{model.id}:labels"  # they change in place, so they are no blobs
        self.graphs_table = f"{model.id}:graphs"  # the ended domains that still have theirs

    @property
    def aliases(self) -> dict[str, int]:
        return {CURRENT: self.model.view.version, **dict(sorted(self.model.aliases.items()))}

    def version(self, asked: int | str = CURRENT) -> VersionRecord:
        if isinstance(asked, str) and asked not in self.aliases:
            raise NotFoundError(f"the model {self.name!r} has no alias {quoted(asked)}")
        number = self.aliases[asked] if isinstance(asked, str) else asked
        if version := self.versions.find(number):
            return version
        # Outside a write, the alias may have moved, and its old version gone, since it was read.
        latest = model_table(self.session).find(self.name) if isinstance(asked, str) else None
        if latest and latest.id == self.model.id and latest != self.model:
            return ModelState(self.session, latest).version(asked)
        why = "; its retention has removed it" if number <= self.model.latest_version else ""
        raise NotFoundError(f"the model {self.name!r} has no version {number}{why}")

    def domain(self, name: str) -> DomainRecord:
        if domain := self.domains.find(name):
            return domain
        raise NotFoundError(f"the model {self.name!r} has no domain {quoted(name)}")

    def recent_domains(self, most: int) -> list[DomainRecord]:
        """The latest that have ended or await a rerun, latest first."""
        head = self.head()
        first = self.domains.find(head.name) if head else None
        # First runs go in order of arrival, so nothing after a head that is one has had its turn.
        after = first.view.name if first and not first.is_done else None
        limit = most if after else most + self.queue_length()
        found = self.domains.page(
            PageRequest.model_construct(limit=limit, after=after, order="desc")
        )
        return [domain for domain in found if domain.view.ended or domain.is_done][:most]

    def labels(self, domain: str) -> bytes | None:
        return self.session.get(self.labels_table, [domain])[0]

    def head(self) -> Head | None:
        return self.session.head(self.queue)

    def queue_length(self) -> int:
        return self.session.queue_length(self.queue)

    def save(self, **fields: Any) -> None:
        self.model = self.model.changed(**fields)
        model_table(self.session).put(self.name, self.model)

    def show(self, **fields: Any) -> None:
        self.save(view=self.model.view.model_copy(update=fields))

    def outdate_work(self) -> None:
        """The domain that is running, if any, starts again instead of committing."""
        self.save(epoch=self.model.epoch + 1)

    def save_domain(self, domain: DomainRecord) -> None:
        self.domains.put(domain.view.name, domain)

    def log(self, actor: Actor, action: str, **facts: Any) -> None:
        self.save(latest_event=self.model.latest_event + 1)
        facts |= {"actor": actor.name, "request_id": actor.request_id}
        event = Event(id=self.model.latest_event, created_at=now(), action=action, **facts)
        self.events.put(event.id, EventRecord(view=event))

    def offer_work(self, has_work: bool) -> None:
        """Take a place at the back of the line of models, or leave it."""
        self.session.delete(WAITING, self.name)
        if has_work and not self.model.view.paused:
            self.session.put(WAITING, self.name, self.model.id.encode())

    def drop(self) -> None:
        typed = (self.versions.name, self.domains.name, self.events.name)
        for table in (*typed, self.references.table, self.labels_table, self.graphs_table):
            self.session.drop_table(table)
        self.session.drop_queue(self.queue)
        self.offer_work(False)
        model_table(self.session).delete(self.name)
        ledger.trash(self.session, self.model.id)  # its folder of blobs
