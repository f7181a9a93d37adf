"""What a store holds. Fields named ``*_blob`` or ``*_blobs`` are keys of blobs."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from pydantic import BaseModel, Field, field_validator

from regraft.errors import UnavailableError
from regraft.schemas import Domain, Estimate, Event, Model, ShiftReport

_FORMAT = 1


def now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Actor:
    """Who makes a change, and in which request."""

    name: str
    request_id: str | None = None


class Record(BaseModel):
    format: int = _FORMAT

    @field_validator("format")
    @classmethod
    def _require_known(cls, found: int) -> int:
        if found != _FORMAT:
            raise UnavailableError(
                f"a stored record has format {found}, and this release reads format {_FORMAT}; "
                "upgrade regraft"
            )
        return found

    @property
    def blobs(self) -> set[str]:
        """The blobs that must last as long as this record."""
        return set()

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)


class Latest(BaseModel):
    """What the metrics tell of the domain that was done last."""

    shift: ShiftReport
    estimated_accuracy: Estimate


class ModelRecord(Record):
    id: str  # never reused, unlike the name
    bundle_hash: str  # of the bundle that it was registered with
    view: Model  # its `version` is the alias `current`
    aliases: dict[str, int] = {}
    epoch: int = 0  # raised by every commit and every move of `current`
    latest_version: int = 0
    latest_root: int = 0
    latest_ticket: int = 0
    latest_event: int = 0
    outcomes: dict[str, int] = {}  # how many domains have ended in each way
    adapting_seconds: float = 0
    latest: Latest | None = None


class VersionRecord(Record):
    version: int
    parent: int | None = None
    domain: str | None = None
    created_at: datetime = Field(default_factory=now)
    backbone: str
    objective: str = "plain"
    bundle_blob: str  # its root's
    weights_blob: str
    memory_blobs: list[str]
    # Of the domains along its ancestry; a kept domain adds its own. An erased one stays listed.
    probe_blobs: list[str] = []

    @property
    def blobs(self) -> set[str]:
        return {self.bundle_blob, self.weights_blob, *self.memory_blobs, *self.probe_blobs}


class DomainRecord(Record):
    view: Domain
    ticket: int = 0
    request_id: str | None = None
    graph_blob: str | None
    graph_bytes: int = 0
    answers_blob: str | None = None
    # Versions keep these two alive. They are named here so that erasing can find them.
    probe_blob: str | None = None
    memory_blob: str | None = None
    labels_revision: int = 0  # how often its late labels have changed

    @property
    def blobs(self) -> set[str]:
        return {key for key in (self.graph_blob, self.answers_blob) if key}

    def showing(self, **fields: Any) -> Self:
        return self.changed(view=self.view.model_copy(update=fields))


class EventRecord(Record):
    view: Event


@dataclass(frozen=True)
class Claim:
    """A worker's right to end one domain, starting from the model as it then stood."""

    model: ModelRecord
    current: VersionRecord
    domain: DomainRecord
    lease: str


@dataclass(frozen=True)
class Result:
    """What a worker commits. Without weights, the current version is kept."""

    view: Domain
    answers_blob: str
    probe_blobs: list[str]  # the domain's own is the last, and so is its memory
    weights_blob: str | None = None
    memory_blobs: tuple[str, ...] = ()
