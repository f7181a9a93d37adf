"""Reading and writing ``.npz`` archives. Every array's header can be checked before its data."""

import io
import math
import re
import sys
import tokenize
from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

import numpy as np

from regraft.errors import InvalidGraphError
from regraft.graphs.zips import ZIP_FAULTS, Zip
from regraft.limits import claim_memory

# NumPy writes 128 bytes for an array of numbers or strings, but would read any declared length.
_LONGEST_HEADER = 512
# As NumPy writes it for numbers. Its own parser, for the rest, costs more than a small graph.
_USUAL_HEADER = re.compile(
    rb"\x93NUMPY\x01\x00v\x00{'descr': '([<|][biuf][1248])', 'fortran_order': False, "
    rb"'shape': \(([1-9][0-9]*),(?: ([1-9][0-9]*))?\), } *\n"
)
_USUAL_LENGTH = 128
_LONGEST_AXIS = 2**40  # an empty array's other axes are not bounded by its data
# NumPy parses an array's header as a Python literal.
_ARRAY_FAULTS = (*ZIP_FAULTS, SyntaxError, TypeError, IndexError, tokenize.TokenError)


class Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


class ArrayArchive:
    """An ``.npz`` file. Arrays are read on demand, and nothing is ever unpickled."""

    def __init__(self, data: bytes) -> None:
        try:
            self._zip = Zip(data, "the .npz archive")
        except ZIP_FAULTS as fault:
            raise InvalidGraphError(
                f"the .npz archive cannot be read; it may be cut short or damaged ({fault})"
            ) from None
        self._members = {member.removesuffix(".npy"): member for member in self._zip.sizes}
        self._headers: dict[str, Header] = {}

    @property
    def names(self) -> list[str]:
        return list(self._members)

    @property
    def unpacked(self) -> int:
        return self._zip.unpacked

    def header(self, name: str) -> Header:
        if name not in self._members:
            raise InvalidGraphError(f"{name}: the array is missing")
        if name not in self._headers:
            member = self._members[name]
            try:
                start = self._zip.start(member, _LONGEST_HEADER)
                self._headers[name] = _parse_header(start, self._zip.sizes[member])
            except _ARRAY_FAULTS as fault:
                raise _unreadable(name, fault) from None
        return self._headers[name]

    def read(self, name: str) -> np.ndarray:
        return self.read_all([name])[name]

    def read_all(self, names: Collection[str]) -> dict[str, np.ndarray]:
        """Claims the memory of all of them before it reads any."""
        claim_memory(sum(self.header(name).nbytes for name in names))
        return {name: self._read(name) for name in names}

    def _read(self, name: str) -> np.ndarray:
        try:
            if (data := self._zip.in_place(self._members[name])) is not None:
                shape, is_fortran, dtype = header = self._headers[name]
                start = len(data) - header.nbytes
                order: Literal["C", "F"] = "F" if is_fortran else "C"
                # A copy, since the archive does not align it.
                array = np.ndarray(shape, dtype, data, start, order=order).copy()
            else:
                with self._zip.open(self._members[name]) as stream:
                    array = np.lib.format.read_array(stream, allow_pickle=False)
            if array.dtype.kind == "U" and array.nbytes:
                codes = array.ravel(order="K").view(f"{array.dtype.byteorder}u4")
                if codes.max() > sys.maxunicode:
                    raise ValueError("its strings are not Unicode")
        except _ARRAY_FAULTS as fault:
            raise _unreadable(name, fault) from None
        return array


def write_arrays(arrays: Mapping[str, np.ndarray]) -> bytes:
    """An ``.npz`` file. The same arrays always give the same bytes."""
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)  # type: ignore[arg-type]
    return buffer.getvalue()


def _parse_header(start: bytes, member_size: int) -> Header:
    if (usual := _USUAL_HEADER.match(start)) and usual.end() == _USUAL_LENGTH:
        kind, rows, columns = usual.groups()
        shape = (int(rows), int(columns)) if columns else (int(rows),)
        header = Header(shape, False, np.dtype(kind.decode()))
        if header.nbytes == member_size - _USUAL_LENGTH:
            return header
    stream = io.BytesIO(start)
    try:
        if np.lib.format.read_magic(stream) == (1, 0):
            header = Header(*np.lib.format.read_array_header_1_0(stream))
        else:
            header = Header(*np.lib.format.read_array_header_2_0(stream))
    except MemoryError:  # how Python's parser says that its stack is full
        raise ValueError("its header is nested too deeply") from None
    if header.dtype.hasobject:
        raise ValueError("it holds pickled objects; save numbers or strings instead")
    if header.dtype.kind not in "biufSU":
        raise ValueError(f"it holds {header.dtype.name}; save real numbers or strings instead")
    # NumPy allocates the declared shape before it reads a byte.
    possible = all(0 <= length <= _LONGEST_AXIS for length in header.shape)
    possible &= header.size <= header.nbytes  # strings of no width would be endless and free
    if not possible or header.nbytes != member_size - stream.tell():
        raise ValueError(f"its data does not match its declared shape {list(header.shape)}")
    return header


def _unreadable(name: str, fault: Exception) -> InvalidGraphError:
    return InvalidGraphError(f"{name}: the array cannot be read: {fault!s:.300}")
