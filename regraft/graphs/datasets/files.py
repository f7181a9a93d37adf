"""Finding a dataset's published files, in a folder or at their public address, and checking."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pooch

from regraft.errors import InvalidInputError, UnavailableError, quoted


def find_file(folder: Path, dataset: str, name: str) -> Path:
    """``folder`` may hold many datasets, each in a folder of its own, or just this one."""
    for path in (folder / dataset / name, folder / name):
        if path.is_file():
            return path
    raise InvalidInputError(f"--from: {folder} holds neither {dataset}/{name} nor {name}")


def checked_file(
    folder: Path | None, dataset: str, name: str, base_url: str, sha256: str | None = None
) -> Path:
    """The published file ``name``. Downloads are kept in the user's cache.

    Without ``sha256`` only the address pins the file, so read it under ``parsing``.
    """
    if folder is None:
        cache = pooch.Pooch(pooch.os_cache("regraft") / dataset, base_url, {name: sha256})
        try:
            return Path(cache.fetch(name))
        except (OSError, ValueError) as fault:
            raise UnavailableError(
                f"cannot download {base_url + name} ({fault}); "
                "fetch the files another way and name their folder with --from"
            ) from None
    path = find_file(folder, dataset, name)
    if sha256 and pooch.file_hash(str(path)) != sha256:
        raise InvalidInputError(
            f"{path} is not the published file: its SHA-256 should be {sha256}; "
            f"fetch it again from {base_url + name}"
        )
    return path


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Reports a ``ValueError``, which is what parsers raise, as a fault in the file."""
    try:
        yield
    except ValueError as fault:
        cause = str(fault).strip().partition("\n")[0]
        raise InvalidInputError(
            f"{path} is not the published file: {cause}; delete it and fetch it again"
        ) from None


def finite(table: pd.DataFrame, row_name: str) -> np.ndarray:
    """``table`` as float64, or a ``ValueError`` naming the first cell that no graph can hold."""
    values = table.apply(pd.to_numeric, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if len(wrong := np.argwhere(~(np.abs(values) <= np.finfo(np.float32).max))):
        row, column = wrong[0]
        cell = table.iat[row, column]
        raise ValueError(
            f"{row_name} {row + 1} has {'nothing' if pd.isna(cell) else quoted(str(cell))} "
            f"in column {table.columns[column]}, where a number belongs"
        )
    return values
