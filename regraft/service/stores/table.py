"""A table of typed records, whose blobs are counted as they come and go."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from regraft.errors import InvalidInputError, quoted
from regraft.schemas import PageRequest
from regraft.service.stores.base import Session
from regraft.service.stores.ledger import References
from regraft.service.stores.records import Record

Kind = TypeVar("Kind", bound=Record)


@dataclass(frozen=True)
class Table(Generic[Kind]):
    session: Session
    name: str
    kind: type[Kind]
    references: References | None = None

    def __len__(self) -> int:
        return self.session.count(self.name)

    def __iter__(self) -> Iterator[Kind]:
        return self.oldest(None)

    def find(self, key: str | int) -> Kind | None:
        [row] = self.session.get(self.name, [str(key)])
        return None if row is None else self.kind.model_validate_json(row)

    def oldest(self, limit: int | None) -> Iterator[Kind]:
        return (
            self.kind.model_validate_json(row) for _, row in self.session.scan(self.name, limit)
        )

    def page(self, page: PageRequest) -> list[Kind]:
        try:
            rows = self.session.scan(self.name, page.limit, page.after, page.order == "desc")
        except KeyError:
            raise InvalidInputError(
                f"after: {quoted(page.after)} is not in this list, or no longer"
            ) from None
        return [self.kind.model_validate_json(row) for _, row in rows]

    def put(self, key: str | int, record: Kind) -> None:
        self._recount(key, record.blobs)
        self.session.put(self.name, str(key), record.model_dump_json().encode())

    def append(self, key: str | int, record: Kind) -> None:
        """As ``put``, but a known key moves to the end."""
        self._recount(key, record.blobs)
        self.session.delete(self.name, str(key))
        self.session.put(self.name, str(key), record.model_dump_json().encode())

    def delete(self, key: str | int) -> None:
        self._recount(key, set())
        self.session.delete(self.name, str(key))

    def _recount(self, key: str | int, blobs: set[str]) -> None:
        if self.references:
            before = old.blobs if (old := self.find(key)) else set()
            self.references.add(sorted(blobs - before))
            self.references.remove(sorted(before - blobs))
