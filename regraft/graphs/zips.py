"""Reading a zip archive without trusting what it declares."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterable
from typing import IO

from regraft.limits import check_limit

ZIP_SIGNATURE = b"PK"
# What zipfile and zlib raise on a cut, corrupt or encrypted archive.
ZIP_FAULTS = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
    OverflowError,
)

_LONGEST_DIRECTORY = 2**16  # bytes, or about a thousand members
_ENCRYPTED = 1
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # its signature, and the lengths of what follows it
# The most that each method can expand by. zipfile inflates bzip2 and LZMA with no bound at all.
_EXPANSION = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}


class Zip:
    """Its methods raise one of ZIP_FAULTS, and opening it may raise TooLargeError too."""

    def __init__(self, data: bytes, what: str) -> None:
        self._data, file = memoryview(data), _GuardedFile(data)
        self._archive = zipfile.ZipFile(file)
        file.opening = False
        members = self._archive.infolist()
        self.sizes = {member.filename: member.file_size for member in members}
        self.unpacked = sum(member.file_size for member in members)
        check_limit("unpacked", self.unpacked, f"{what} unpacks to {self.unpacked} bytes")
        if any(member.compress_type not in _EXPANSION for member in members):
            raise ValueError("its members must be stored or deflated, as NumPy writes them")
        if sum(member.compress_size for member in members) > len(data) or any(
            member.file_size > _EXPANSION[member.compress_type] * member.compress_size
            for member in members
        ):
            raise ValueError("its members declare more data than it holds")

    def open(self, name: str) -> IO[bytes]:
        """Give each read a size, or zipfile inflates far past the declared one."""
        return self._archive.open(name)

    def start(self, name: str, size: int) -> bytes:
        if (data := self._if_stored(name)) is not None:
            return bytes(data[:size])
        with self.open(name) as stream:
            return stream.read(size)

    def in_place(self, name: str) -> memoryview | None:
        """A member that is not compressed, checked but not copied."""
        data = self._if_stored(name)
        if data is not None and zlib.crc32(data) != self._archive.getinfo(name).CRC:
            raise ValueError("its checksum is wrong")
        return data

    def read(self, name: str) -> bytes:
        with self.open(name) as stream:
            return stream.read(self.sizes[name])

    def reading_bytes(self, names: Iterable[str]) -> int:
        """The memory that ``read`` takes for these members. Inflated ones are joined from parts."""
        members = map(self._archive.getinfo, names)
        return sum(
            m.file_size * (1 if m.compress_type == zipfile.ZIP_STORED else 3) for m in members
        )

    def _if_stored(self, name: str) -> memoryview | None:
        """zipfile's streams cost more than a small array does, and copy a large one in pieces."""
        member = self._archive.getinfo(name)
        if member.compress_type != zipfile.ZIP_STORED or member.flag_bits & _ENCRYPTED:
            return None
        signature, *lengths = _LOCAL_HEADER.unpack_from(self._data, member.header_offset)
        start = member.header_offset + _LOCAL_HEADER.size + sum(lengths)
        data = self._data[start : start + member.file_size]
        if signature != b"PK\3\4" or len(data) != member.file_size:
            raise ValueError("it is not where the archive says")
        return data


class _GuardedFile(io.BytesIO):
    """zipfile reads the directory in one call, then builds an object for every entry in it."""

    opening = True

    def read(self, size: int | None = -1, /) -> bytes:
        if self.opening and (size or 0) > _LONGEST_DIRECTORY:
            raise ValueError(
                f"it has too many members: their list takes {size} bytes, "
                f"and the limit is {_LONGEST_DIRECTORY}"
            )
        return super().read(size)
