"""Moments too brief for a fault run to hit, each brought about by hand."""

import sqlite3
from contextlib import closing

from regraft.models.devices import CPU
from regraft.schemas import ModelSettings, Retention, Settings
from regraft.service.core import Core
from regraft.service.library import Library
from regraft.service.storage import Storage
from regraft.service.stores import open_store
from regraft.service.stores.records import Actor
from regraft.service.worker import Worker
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
        library, quick = Library(storage, CPU), Settings(method="tent", gate="off")
        core, read = Core(library), storage.store.read
        core.models.register("m", bundle.to_bytes(), ACTOR)
        core.models.change("m", ModelSettings(retention=Retention(versions=1)), ACTOR)
        core.domains.submit("m", "a", drifted(nodes=20), quick, ACTOR)

        def overtaken(name):
            monkeypatch.undo()
            state = read(name)
            Worker(library, lease_seconds=30, most_attempts=6, blob_grace_seconds=0).work_once()
            storage.apply_retention()
            return state

        monkeypatch.setattr(storage.store, "read", overtaken)
        _, was_queued = core.domains.submit("m", "b", drifted(nodes=20), quick, ACTOR)
        assert was_queued and [version.version for version in read("m").versions] == [1]
