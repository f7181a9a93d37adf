"""Moments too brief for a fault run to hit, each brought about by hand."""

import sqlite3
from contextlib import closing

from regraft.models.devices import CPU
from regraft.schemas import ModelSettings, Retention, Settings
from regraft.service.artifacts import Artifacts
from regraft.service.service import Service
from regraft.service.store import open_store
from regraft.service.store.records import Actor
from regraft.service.store.storage import Storage
from regraft.service.worker.loop import Worker
from tests.support import drifted

ACTOR = Actor("test")


def test_a_new_sqlite_store_opens_while_another_process_is_opening_it(tmp_path, monkeypatch):
    path, connect = tmp_path / "store.db", sqlite3.connect
    rival, moves = connect(path, isolation_level=None), iter(["BEGIN IMMEDIATE", "COMMIT"])

    def get_in_the_way(statement):
        if "journal_mode" in statement:
            rival.execute(next(moves, ""))

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(get_in_the_way)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    with closing(rival), closing(open_store(f"sqlite:///{path}")), closing(connect(path)) as later:
        assert later.execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_a_domain_is_accepted_though_the_version_just_read_is_pruned(tmp_path, bundle, monkeypatch):
    with closing(Storage(f"sqlite:///{tmp_path}/store.db")) as storage:
        artifacts, quick = Artifacts(storage, CPU), Settings(method="tent", gate="off")
        service, read = Service(artifacts), storage.store.read
        service.models.register("m", bundle.to_bytes(), ACTOR)
        service.models.change("m", ModelSettings(retention=Retention(versions=1)), ACTOR)
        service.domains.submit("m", "a", drifted(nodes=20), quick, ACTOR)

        def overtaken(name):
            monkeypatch.undo()
            state = read(name)
            Worker(artifacts, lease_seconds=30, most_attempts=6, blob_grace_seconds=0).work_once()
            storage.apply_retention()
            return state

        monkeypatch.setattr(storage.store, "read", overtaken)
        _, was_queued = service.domains.submit("m", "b", drifted(nodes=20), quick, ACTOR)
        assert was_queued and [version.version for version in read("m").versions] == [1]
