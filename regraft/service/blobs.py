"""Big things, as files named by their SHA-256, in one folder per model."""

import hashlib
import shutil
from pathlib import Path

from regraft.errors import InvalidInputError, UnavailableError
from regraft.files import sync_folder, write_atomically


def content_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Blobs:
    def __init__(self, location: str) -> None:
        location = location.removeprefix("file://")
        if "://" in location:
            raise InvalidInputError("blobs: this release keeps blobs in a folder, not at a URL")
        self._root = Path(location).absolute()
        self._root.mkdir(parents=True, exist_ok=True)

    def put(self, model_id: str, data: bytes) -> str:
        """The blob's key. It is durable by the time that this returns."""
        key = f"{model_id}/{content_hash(data)}"
        path = self._root / key
        try:
            if not path.parent.exists():
                path.parent.mkdir(exist_ok=True)
                sync_folder(self._root)
            if not path.exists():
                write_atomically(path, data)
        except OSError as fault:
            raise UnavailableError(f"a blob cannot be written: {fault.strerror}") from fault
        return key

    def get(self, key: str) -> bytes:
        try:
            data = (self._root / key).read_bytes()
        except OSError as fault:
            raise UnavailableError(f"the blob {key} cannot be read: {fault.strerror}") from fault
        if not key.endswith(content_hash(data)):
            raise UnavailableError(f"the blob {key} is damaged; restore it from a backup")
        return data

    def remove_model(self, model_id: str) -> None:
        shutil.rmtree(self._root / model_id, ignore_errors=True)
