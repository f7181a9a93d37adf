"""Reading and writing zip archives of arrays without trusting what they declare."""

import io
import lzma
import math
import tokenize
import zipfile
import zlib
from collections.abc import Mapping

import numpy as np

from regraft.errors import InvalidGraphError

ZIP_SIGNATURE = b"PK"
MOST_UNPACKED_BYTES = 8 * 2**30
# What zipfile and its decompressors raise on a cut, corrupt or encrypted archive.
ZIP_FAULTS = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
    OverflowError,
)
# NumPy parses an array's header as a Python literal.
_ARRAY_FAULTS = (*ZIP_FAULTS, SyntaxError, TypeError, tokenize.TokenError)


def open_zip(data: bytes) -> zipfile.ZipFile:
    """Open an archive whose members fit the limit once unpacked. Raises one of ZIP_FAULTS."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > MOST_UNPACKED_BYTES:
        raise ValueError(f"it unpacks to {unpacked} bytes, and the limit is {MOST_UNPACKED_BYTES}")
    return archive


class ArrayArchive:
    """An ``.npz`` file. Arrays are read on demand, and nothing is ever unpickled."""

    def __init__(self, data: bytes) -> None:
        try:
            self._archive = open_zip(data)
        except ZIP_FAULTS as fault:
            raise InvalidGraphError(
                f"the .npz archive cannot be read; it may be cut short or damaged ({fault})"
            ) from None
        self._members = {m.filename.removesuffix(".npy"): m for m in self._archive.infolist()}

    @property
    def names(self) -> list[str]:
        return list(self._members)

    def read(self, name: str) -> np.ndarray:
        member = self._members[name]
        try:
            with self._archive.open(member) as stream:
                if np.lib.format.read_magic(stream) == (1, 0):
                    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
                else:
                    shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
                if dtype.hasobject:
                    raise ValueError("it holds pickled objects; save numbers or strings instead")
                # NumPy allocates the declared shape before it reads a byte.
                declared = math.prod(shape) * max(dtype.itemsize, 1)
                if declared != member.file_size - stream.tell():
                    raise ValueError(f"its data does not match its declared shape {list(shape)}")
                stream.seek(0)
                return np.lib.format.read_array(stream, allow_pickle=False)
        except _ARRAY_FAULTS as fault:
            raise InvalidGraphError(f"{name}: the array cannot be read: {fault}") from None


def write_arrays(arrays: Mapping[str, np.ndarray]) -> bytes:
    """An ``.npz`` file. The same arrays always give the same bytes."""
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)  # type: ignore[arg-type]
    return buffer.getvalue()
