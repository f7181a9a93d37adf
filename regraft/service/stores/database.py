"""A SQLite file that threads and processes share."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from regraft.errors import InvalidInputError, UnavailableError

_FORMAT = 1
_BUSY_SECONDS = 30
_SCHEMA = (
    """CREATE TABLE models (
        position INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        name TEXT NOT NULL UNIQUE,
        record TEXT NOT NULL)""",
    """CREATE TABLE versions (
        model TEXT NOT NULL REFERENCES models (id) ON DELETE CASCADE,
        position INTEGER NOT NULL,
        record TEXT NOT NULL,
        PRIMARY KEY (model, position))""",
    """CREATE TABLE domains (
        position INTEGER PRIMARY KEY AUTOINCREMENT,
        model TEXT NOT NULL REFERENCES models (id) ON DELETE CASCADE,
        name TEXT NOT NULL,
        ended INTEGER NOT NULL DEFAULT 0,
        lease TEXT,
        lease_ends REAL NOT NULL DEFAULT 0,
        record TEXT NOT NULL,
        UNIQUE (model, name))""",
    """CREATE TABLE labels (
        model TEXT NOT NULL REFERENCES models (id) ON DELETE CASCADE,
        domain TEXT NOT NULL,
        data BLOB NOT NULL,
        PRIMARY KEY (model, domain))""",
    "CREATE INDEX domains_in_order ON domains (model, position)",
    "CREATE INDEX domains_waiting ON domains (model, position) WHERE NOT ended",
    f"PRAGMA user_version = {_FORMAT}",
)


class Database:
    """One connection, used by one thread at a time."""

    def __init__(self, path: Path) -> None:
        self._lock = threading.RLock()
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._connection = sqlite3.connect(
                path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._create_or_check(path)
            for setting in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
                self.run(f"PRAGMA {setting}")
        except (sqlite3.Error, UnavailableError) as fault:
            cause = fault.__cause__ or fault
            raise InvalidInputError(f"store: {path} cannot be opened: {cause}") from None

    def run(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            try:
                return self._connection.execute(statement, values).fetchall()
            except sqlite3.Error as fault:
                raise UnavailableError(f"the store cannot be used: {fault}") from fault

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Holds the write lock from its start, so nothing read within it can go stale."""
        with self._lock:
            self.run("BEGIN IMMEDIATE")
            try:
                yield
                self.run("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self._connection.rollback()

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _create_or_check(self, path: Path) -> None:
        with self.transaction():
            [(found,)] = self.run("PRAGMA user_version")
            if found == 0 and self.run("SELECT name FROM sqlite_master"):
                raise InvalidInputError(f"store: {path} is another program's database")
            if found == 0:
                for statement in _SCHEMA:
                    self.run(statement)
            elif found != _FORMAT:
                raise InvalidInputError(
                    f"store: {path} has format {found}, and this release reads format {_FORMAT}; "
                    "upgrade regraft"
                )
