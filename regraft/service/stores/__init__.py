"""Stores, opened by URL."""

from pathlib import Path

from regraft.errors import InvalidInputError
from regraft.service.blobs import Blobs
from regraft.service.stores.base import Store
from regraft.service.stores.sqlite import SqliteStore

_SQLITE = "sqlite:///"


def open_storage(store_url: str, blobs_location: str | None) -> tuple[Store, Blobs]:
    """Blobs lie beside the SQLite file unless they are given a place."""
    path = store_url.removeprefix(_SQLITE)
    if path in (store_url, "", ":memory:"):
        # The URL is not echoed: it may hold a password.
        raise InvalidInputError(
            f"store: expected {_SQLITE}PATH, such as {_SQLITE}regraft-data/store.db, "
            "with a fourth slash for an absolute path"
        )
    blobs = Blobs(blobs_location or f"{path}-blobs")
    return SqliteStore(Path(path)), blobs
