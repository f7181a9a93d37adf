"""The embedded store. ``base.Store`` says what each method promises."""

import time
import uuid
from pathlib import Path

from regraft.errors import InvalidInputError, NotFoundError, quoted
from regraft.schemas import PageRequest, Rollback
from regraft.service.stores import rules
from regraft.service.stores.database import Database
from regraft.service.stores.records import Claim, DomainRecord, ModelRecord, Result, VersionRecord

_CLAIMABLE = """
    SELECT model, record FROM domains
    WHERE position IN (SELECT min(position) FROM domains WHERE NOT ended GROUP BY model)
        AND lease_ends < ?
    ORDER BY position LIMIT 1"""


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._db = Database(path)

    def add_model(self, model: ModelRecord, root: VersionRecord) -> ModelRecord:
        with self._db.transaction():
            if self._db.run(
                "INSERT OR IGNORE INTO models (id, name, record) VALUES (?, ?, ?) RETURNING id",
                *(model.id, model.view.name, model.model_dump_json()),
            ):
                self._save_version(model, root)
            return self.model(model.view.name)

    def model(self, name: str) -> ModelRecord:
        for (record,) in self._db.run("SELECT record FROM models WHERE name = ?", name):
            return ModelRecord.model_validate_json(record)
        raise NotFoundError(f"there is no model {quoted(name)}; GET /v1/models lists them")

    def models(self, page: PageRequest | None = None) -> list[ModelRecord]:
        return [ModelRecord.model_validate_json(r) for r in self._list("models", None, page)]

    def has_model(self, model: ModelRecord) -> bool:
        return bool(self._db.run("SELECT 1 FROM models WHERE id = ?", model.id))

    def remove_model(self, model: ModelRecord) -> None:
        self._db.run("DELETE FROM models WHERE id = ?", model.id)

    def version(self, model: ModelRecord, number: int) -> VersionRecord:
        query = "SELECT record FROM versions WHERE model = ? AND position = ?"
        for (record,) in self._db.run(query, model.id, number):
            return VersionRecord.model_validate_json(record)
        raise NotFoundError(f"the model {model.view.name!r} has no version {number}")

    def versions(self, model: ModelRecord, page: PageRequest | None = None) -> list[VersionRecord]:
        return [VersionRecord.model_validate_json(r) for r in self._list("versions", model, page)]

    def roll_back(self, model: ModelRecord, request: Rollback) -> ModelRecord:
        with self._db.transaction():
            model = self._model_by_id(model.id)
            current = self.version(model, model.view.version)
            target = self.version(model, rules.rollback_target(current, request))
            if target.version != current.version:
                model = rules.moved(model, target.version)
                self._save_model(model)
            return model

    def queue_domain(self, model: ModelRecord, domain: DomainRecord) -> tuple[DomainRecord, bool]:
        with self._db.transaction():
            self._model_by_id(model.id)
            if stored := self._find_domain(model, domain.view.name):
                if not rules.needs_queueing(stored.view, domain.view):
                    return stored, False
                domain = domain.model_copy(update={"labels_revision": stored.labels_revision})
            # Replacing a failed domain gives it a new position, at the back of the queue.
            self._db.run(
                "INSERT OR REPLACE INTO domains (model, name, record) VALUES (?, ?, ?)",
                *(model.id, domain.view.name, domain.model_dump_json()),
            )
            return domain, True

    def domain(self, model: ModelRecord, name: str) -> DomainRecord:
        if domain := self._find_domain(model, name):
            return domain
        raise NotFoundError(f"the model {model.view.name!r} has no domain {quoted(name)}")

    def domains(self, model: ModelRecord, page: PageRequest | None = None) -> list[DomainRecord]:
        return [DomainRecord.model_validate_json(r) for r in self._list("domains", model, page)]

    def labels(self, model: ModelRecord, name: str) -> bytes | None:
        rows = self._db.run(
            "SELECT data FROM labels WHERE model = ? AND domain = ?", model.id, name
        )
        return rows[0][0] if rows else None

    def swap_labels(self, model: ModelRecord, name: str, revision: int, data: bytes) -> bool:
        with self._db.transaction():
            domain = self.domain(model, name)
            if domain.labels_revision != revision:
                return False
            self._save_domain(model, domain.model_copy(update={"labels_revision": revision + 1}))
            self._db.run("INSERT OR REPLACE INTO labels VALUES (?, ?, ?)", model.id, name, data)
            return True

    def claim(self, lease_seconds: float) -> Claim | None:
        with self._db.transaction():
            for model_id, record in self._db.run(_CLAIMABLE, time.time()):
                domain = rules.started(DomainRecord.model_validate_json(record))
                claim = Claim(self._model_by_id(model_id), domain, uuid.uuid4().hex)
                self._save_domain(claim.model, domain)
                self._set_lease(claim, claim.lease, time.time() + lease_seconds)
                return claim
        return None

    def renew(self, claim: Claim, lease_seconds: float) -> bool:
        with self._db.transaction():
            held = self._leased_domain(claim) is not None
            if held:
                self._set_lease(claim, claim.lease, time.time() + lease_seconds)
            return held

    def commit(self, claim: Claim, result: Result) -> bool:
        with self._db.transaction():
            if (domain := self._leased_domain(claim)) is None:
                return False
            model = self._model_by_id(claim.model.id)
            if model.epoch != claim.model.epoch:
                self._end_lease(claim, rules.released(domain))
                return False
            current = self.version(model, model.view.version)
            model, version, domain = rules.committed(model, current, domain, result)
            self._save_model(model)
            self._save_version(model, version)
            self._end_lease(claim, domain)
            return True

    def fail(self, claim: Claim, error: str) -> None:
        with self._db.transaction():
            if domain := self._leased_domain(claim):
                self._end_lease(claim, rules.failed(domain, error))

    def release(self, claim: Claim) -> None:
        with self._db.transaction():
            if domain := self._leased_domain(claim):
                self._end_lease(claim, rules.released(domain))

    def close(self) -> None:
        self._db.close()

    def _model_by_id(self, model_id: str) -> ModelRecord:
        for (record,) in self._db.run("SELECT record FROM models WHERE id = ?", model_id):
            return ModelRecord.model_validate_json(record)
        raise NotFoundError("the model has just been removed")

    def _find_domain(self, model: ModelRecord, name: str) -> DomainRecord | None:
        query = "SELECT record FROM domains WHERE model = ? AND name = ?"
        rows = self._db.run(query, model.id, name)
        return DomainRecord.model_validate_json(rows[0][0]) if rows else None

    def _leased_domain(self, claim: Claim) -> DomainRecord | None:
        query = "SELECT record FROM domains WHERE model = ? AND name = ? AND lease = ?"
        rows = self._db.run(query, claim.model.id, claim.domain.view.name, claim.lease)
        return DomainRecord.model_validate_json(rows[0][0]) if rows else None

    def _save_model(self, model: ModelRecord) -> None:
        self._db.run("UPDATE models SET record = ? WHERE id = ?", model.model_dump_json(), model.id)

    def _save_version(self, model: ModelRecord, version: VersionRecord) -> None:
        self._db.run(
            "INSERT OR REPLACE INTO versions (model, position, record) VALUES (?, ?, ?)",
            *(model.id, version.version, version.model_dump_json()),
        )

    def _save_domain(self, model: ModelRecord, domain: DomainRecord) -> None:
        self._db.run(
            "UPDATE domains SET record = ?, ended = ? WHERE model = ? AND name = ?",
            *(domain.model_dump_json(), domain.view.ended, model.id, domain.view.name),
        )

    def _set_lease(self, claim: Claim, lease: str | None, ends: float) -> None:
        self._db.run(
            "UPDATE domains SET lease = ?, lease_ends = ? WHERE model = ? AND name = ?",
            *(lease, ends, claim.model.id, claim.domain.view.name),
        )

    def _end_lease(self, claim: Claim, domain: DomainRecord) -> None:
        self._save_domain(claim.model, domain)
        self._set_lease(claim, None, 0)

    def _list(self, table: str, model: ModelRecord | None, page: PageRequest | None) -> list[str]:
        where, values = ("model = ?", [model.id]) if model else ("TRUE", [])
        order, beyond = ("DESC", "<") if page and page.order == "desc" else ("ASC", ">")
        if page and page.after is not None:
            key = "position" if table == "versions" else "name"
            query = f"SELECT position FROM {table} WHERE {where} AND {key} = ?"
            if not (found := self._db.run(query, *values, page.after)):
                raise InvalidInputError(f"after: {quoted(page.after)} is not in this list")
            where, values = f"{where} AND position {beyond} ?", [*values, found[0][0]]
        query = f"SELECT record FROM {table} WHERE {where} ORDER BY position {order} LIMIT ?"
        return [record for (record,) in self._db.run(query, *values, page.limit if page else -1)]
