"""What a store holds. Fields named ``*_blob`` or ``*_blobs`` are keys of blobs."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from regraft.schemas import Domain, Model


def now() -> datetime:
    return datetime.now(UTC)


class Record(BaseModel):
    format: Literal[1] = 1


class ModelRecord(Record):
    id: str  # never reused, unlike the name
    bundle_blob: str
    view: Model  # its `version` is the alias `current`
    latest_version: int = 0
    epoch: int = 0  # raised by every commit and every move of `current`


class VersionRecord(Record):
    version: int
    parent: int | None = None
    domain: str | None = None
    created_at: datetime = Field(default_factory=now)
    weights_blob: str
    memory_blobs: list[str]
    probe_blobs: list[str] = []  # of the domains along its ancestry; a kept domain adds its own


class DomainRecord(Record):
    view: Domain
    graph_blob: str
    answers_blob: str | None = None
    labels_revision: int = 0  # how often its late labels have changed


@dataclass(frozen=True)
class Claim:
    """A worker's right to end one domain, starting from the model as it then stood."""

    model: ModelRecord
    domain: DomainRecord
    lease: str


@dataclass(frozen=True)
class Result:
    """What a worker commits. Without weights, the current version is kept."""

    view: Domain
    answers_blob: str
    probe_blobs: list[str]
    weights_blob: str | None = None
    memory_blobs: tuple[str, ...] = ()
