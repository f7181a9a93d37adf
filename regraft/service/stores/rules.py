"""How records change, whichever store holds them."""

from typing import Any

from regraft.errors import ConflictError
from regraft.schemas import Domain, Rollback
from regraft.service.stores.records import (
    DomainRecord,
    ModelRecord,
    Result,
    VersionRecord,
    now,
)


def needs_queueing(stored: Domain, sent: Domain) -> bool:
    """Sending a domain again is new work only if it failed. Sending another is a conflict."""
    stored.require_same(sent.graph_hash, sent.settings)
    return stored.status in ("failed", "cancelled")


def updated(domain: DomainRecord, **fields: Any) -> DomainRecord:
    return domain.model_copy(update={"view": domain.view.model_copy(update=fields)})


def started(domain: DomainRecord) -> DomainRecord:
    return updated(domain, status="running", started_at=now(), attempts=domain.view.attempts + 1)


def released(domain: DomainRecord) -> DomainRecord:
    return updated(domain, status="queued", started_at=None, attempts=domain.view.attempts - 1)


def failed(domain: DomainRecord, error: str) -> DomainRecord:
    return updated(domain, status="failed", error=error, finished_at=now())


def moved(model: ModelRecord, version: int) -> ModelRecord:
    return model.model_copy(
        update={
            "view": model.view.model_copy(update={"version": version}),
            "latest_version": max(model.latest_version, version),
            "epoch": model.epoch + 1,
        }
    )


def committed(
    model: ModelRecord, current: VersionRecord, domain: DomainRecord, result: Result
) -> tuple[ModelRecord, VersionRecord, DomainRecord]:
    if result.weights_blob is None:
        version = current.model_copy(update={"probe_blobs": result.probe_blobs})
    else:
        version = VersionRecord(
            version=model.latest_version + 1,
            parent=current.version,
            domain=domain.view.name,
            weights_blob=result.weights_blob,
            memory_blobs=list(result.memory_blobs),
            probe_blobs=result.probe_blobs,
        )
    domain = domain.model_copy(update={"view": result.view, "answers_blob": result.answers_blob})
    domain = updated(
        domain, status="done", finished_at=now(), parent=current.version, version=version.version
    )
    return moved(model, version.version), version, domain


def rollback_target(current: VersionRecord, request: Rollback) -> int:
    if request.expected_version not in (None, current.version):
        raise ConflictError(
            f"expected_version is {request.expected_version}, "
            f"but the current version is {current.version}"
        )
    target = current.parent if request.version is None else request.version
    if target is None:
        raise ConflictError(f"version {current.version} has no parent; name a version to move to")
    return target
