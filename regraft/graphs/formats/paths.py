"""The names of graphs' files, and their contents, packed by gzip or not."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from regraft.errors import InvalidGraphError, InvalidInputError

TABLE_SUFFIXES = (".csv", ".parquet", ".tsv", ".txt", ".edges", ".edgelist")


def parts_of_name(path: Path) -> tuple[str, str]:
    """The stem, and the suffix in lower case. Neither has a closing ``.gz``."""
    name = Path(path.stem) if path.suffix.lower() == ".gz" else path
    return name.stem, name.suffix.lower()


def contents(path: Path) -> bytes:
    data = path.read_bytes()
    if path.suffix.lower() != ".gz":
        return data
    try:
        return gzip.decompress(data)
    except (gzip.BadGzipFile, EOFError, zlib.error) as fault:
        raise InvalidGraphError(f"{path.name} cannot be unpacked: {fault}") from None


def about(path: Path | str | None, message: str) -> str:
    """With the path in front. A table's message already starts with its file's name."""
    if path is None:
        return message
    name = Path(path).name
    is_named = parts_of_name(Path(path))[1] in TABLE_SUFFIXES and message.startswith(name)
    return f"{path}{message.removeprefix(name)}" if is_named else f"{path}: {message}"


@contextmanager
def naming_once(path: Path | str | None) -> Iterator[None]:
    try:
        yield
    except InvalidInputError as fault:
        raise type(fault)(about(path, str(fault))) from None
