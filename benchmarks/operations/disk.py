"""A small file system of its own, which can really be filled."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SIZE = "256m"


class Disk:
    def __init__(self, folder: Path) -> None:
        self._folder, self._ballast = folder, folder / "ballast"

    def fill(self, but: int = 0) -> None:
        """Leave that many bytes free. Call it again to take what has been freed since."""
        room = shutil.disk_usage(self._folder).free - but
        # An OSError means that another writer took some of the room first.
        with self._ballast.open("ab") as ballast, suppress(OSError):
            if room > 0:
                os.posix_fallocate(ballast.fileno(), ballast.tell(), room)

    def free(self) -> None:
        self._ballast.unlink()


@contextmanager
def small_disk(folder: Path) -> Iterator[Disk | None]:
    """A tmpfs on a new folder. None, and a plain folder, where mounting is not allowed."""
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={_SIZE}", "tmpfs", str(folder)]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        yield None
        return
    try:
        yield Disk(folder)
    finally:
        # Lazily, since a killed Redis can leave a child that is still rewriting its file.
        subprocess.run(["umount", "--lazy", str(folder)], check=True)
