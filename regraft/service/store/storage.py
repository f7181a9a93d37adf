"""The store and its blobs, kept in step."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from regraft.errors import InvalidInputError, LostBlobError, NotFoundError, UnavailableError
from regraft.service.store import default_blobs, ledger, open_store, retention
from regraft.service.store.blobs import Blobs, Upload
from regraft.service.store.records import ModelRecord
from regraft.service.store.store import Store

UPLOAD_SECONDS = 3600


class Storage:
    def __init__(self, store_url: str, blobs_location: str | None = None) -> None:
        self.blobs = Blobs(blobs_location or default_blobs(store_url))
        self.store: Store = open_store(store_url)
        try:
            self._pair()
        except BaseException:
            self.close()
            raise

    def get(self, key: str) -> bytes:
        try:
            return self.blobs.get(key)
        except LostBlobError:
            self._require_blobs()
            raise

    @contextmanager
    def uploading(self, model: ModelRecord, upload: Upload) -> Iterator[None]:
        """The blobs are durable within the block. Those that no record takes are then deleted."""
        database, keys = self.store.database, list(upload.blobs)
        self._require_blobs()
        database.write(partial(ledger.reserve, keys=keys))
        try:
            for key, data in upload.blobs.items():
                self.blobs.put(key, data)
            yield
        finally:
            with suppress(UnavailableError):  # `collect` will find them
                self._take_back(model, keys)

    def delete_now(self, keys: Sequence[str]) -> None:
        """For keys in the trash that should not wait out their grace."""
        with suppress(UnavailableError):  # `collect` will try again
            self._delete(keys)

    def apply_retention(self) -> None:
        for state in self.store.read_all():
            with suppress(NotFoundError):
                while retention.is_due(state):
                    self.store.change(state.model, retention.prune)
                    state = self.store.read(state.name)

    def collect(self, grace_seconds: float, upload_seconds: float = UPLOAD_SECONDS) -> None:
        """Delete the blobs that nothing has named for a while, and those of dead uploads."""
        database = self.store.database
        while keys := ledger.due(database.reader, grace_seconds):
            self._delete(keys)
        while keys := ledger.stale_reservations(database.reader, upload_seconds):
            self._delete(database.write(partial(ledger.abandon, keys=keys)))

    def close(self) -> None:
        self.store.close()

    def _take_back(self, model: ModelRecord, keys: list[str]) -> None:
        database = self.store.database
        if ledger.unreferenced(database.reader, keys):
            self._delete(database.write(partial(ledger.abandon, keys=keys)))
            if not self.store.has_model(model):
                self.blobs.delete(model.id)

    def _delete(self, keys: Sequence[str]) -> None:
        self._require_blobs()
        for key in keys:
            self.blobs.delete(key)
        self.store.database.write(partial(ledger.forget, deleted=keys))

    def _require_blobs(self) -> None:
        """An empty mount point would pass for lost blobs, and would swallow new ones."""
        if not self.blobs.has(self._marker):
            raise UnavailableError("the blobs have gone; is their volume mounted?")

    def _pair(self) -> None:
        """With the wrong blobs, a worker would fail every domain, and a server would lose them."""
        self._marker = f"stores/{self.store.identity()}"
        is_used = len(self.store.models) > 0
        if self.blobs.has(self._marker):
            return
        if is_used:
            raise InvalidInputError(
                "blobs: these are not the blobs of that store; give every server and worker the "
                "same --blobs, and restore both from one backup"
            )
        self.blobs.put(self._marker, b"")
