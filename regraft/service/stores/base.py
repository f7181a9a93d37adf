"""The state that servers and workers share. Every method is one atomic step."""

from typing import Protocol

from regraft.schemas import PageRequest, Rollback
from regraft.service.stores.records import Claim, DomainRecord, ModelRecord, Result, VersionRecord


class Store(Protocol):
    """Look-ups raise NotFoundError. A list holds at most ``page.limit`` records, or all."""

    def add_model(self, model: ModelRecord, root: VersionRecord) -> ModelRecord:
        """Add it unless its name is taken. Returns the model that now has the name."""

    def model(self, name: str) -> ModelRecord: ...

    def models(self, page: PageRequest | None = None) -> list[ModelRecord]: ...

    def has_model(self, model: ModelRecord) -> bool:
        """False once it has been removed, even if another has its name."""

    def remove_model(self, model: ModelRecord) -> None: ...

    def version(self, model: ModelRecord, number: int) -> VersionRecord: ...

    def versions(
        self, model: ModelRecord, page: PageRequest | None = None
    ) -> list[VersionRecord]: ...

    def roll_back(self, model: ModelRecord, request: Rollback) -> ModelRecord:
        """Move ``current``. ConflictError if it is not the expected version, or has no parent."""

    def queue_domain(self, model: ModelRecord, domain: DomainRecord) -> tuple[DomainRecord, bool]:
        """Returns the stored domain, and whether work was queued. See ``rules.needs_queueing``."""

    def domain(self, model: ModelRecord, name: str) -> DomainRecord: ...

    def domains(
        self, model: ModelRecord, page: PageRequest | None = None
    ) -> list[DomainRecord]: ...

    def labels(self, model: ModelRecord, name: str) -> bytes | None:
        """A domain's late labels. They change in place, so they are no blob."""

    def swap_labels(self, model: ModelRecord, name: str, revision: int, data: bytes) -> bool:
        """Replace them, unless the domain's ``labels_revision`` is no longer ``revision``."""

    def claim(self, lease_seconds: float) -> Claim | None:
        """Lease the oldest domain that heads its model's queue and has no live lease."""

    def renew(self, claim: Claim, lease_seconds: float) -> bool:
        """False once the lease has gone to another worker."""

    def commit(self, claim: Claim, result: Result) -> bool:
        """End the domain, if the model, its epoch and the lease all still hold.

        A domain that loses to a rollback goes back to the head of its queue.
        """

    def fail(self, claim: Claim, error: str) -> None:
        """End the domain as failed, if the lease holds."""

    def release(self, claim: Claim) -> None:
        """Put the domain back at the head of its queue. The attempt does not count."""

    def close(self) -> None: ...
