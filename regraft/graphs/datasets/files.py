"""Finding a dataset's published files: in a folder, or at their public address."""

from pathlib import Path

import pooch

from regraft.errors import InvalidInputError, UnavailableError


def find_file(folder: Path, dataset: str, name: str) -> Path:
    """``folder`` may hold many datasets, each in a folder of its own, or just this one."""
    for path in (folder / dataset / name, folder / name):
        if path.is_file():
            return path
    raise InvalidInputError(f"--from: {folder} holds neither {dataset}/{name} nor {name}")


def checked_file(folder: Path | None, dataset: str, name: str, base_url: str, sha256: str) -> Path:
    """The published file ``name``, byte for byte. Downloads are kept in the user's cache."""
    if folder is None:
        cache = pooch.os_cache("regraft") / dataset / name
        try:
            return Path(pooch.retrieve(base_url + name, sha256, cache.name, cache.parent))
        except (OSError, ValueError) as fault:
            raise UnavailableError(
                f"cannot download {base_url + name} ({fault}); "
                "fetch the files another way and name their folder with --from"
            ) from None
    path = find_file(folder, dataset, name)
    if pooch.file_hash(str(path)) != sha256:
        raise InvalidInputError(
            f"{path} is not the published file: its SHA-256 should be {sha256}; "
            f"fetch it again from {base_url + name}"
        )
    return path
