"""Telling which items of a large array are usable, with no Python loop over them."""

import re
from itertools import repeat
from operator import is_
from typing import Any

import numpy as np

from regraft.limits import claim_memory

LONGEST_NAME = 1024
INT64_LIMIT = 2**63
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_LARGEST_EXACT_FLOAT = np.float64(2**53)
_INTEGER_WIDTH = 21  # characters that NumPy sets aside for one
# NumPy strips a trailing NUL, and a lone surrogate cannot be written back as UTF-8.
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def only_numbers(value: Any) -> bool:
    """Whether a list, or a list of lists, holds no string, which NumPy would pad all items to."""
    nested = isinstance(value, list) and bool(value) and isinstance(value[0], list)
    try:
        # Adding them up is several times faster than looking at their types.
        sum(map(sum, value if nested else [value], repeat(0.0)))
    except (TypeError, OverflowError):
        return False
    return True


def are_numbers(array: np.ndarray) -> np.ndarray:
    """Which objects or strings are numbers that float32 holds. Only the first False is sure."""
    usable = np.zeros(array.size, dtype=bool)
    if array.dtype == object:
        unread, count = array.flat, array.size
        try:
            sum(unread, 0.0)
        except (TypeError, OverflowError):
            count = unread.index - 1
        try:
            floats = array.ravel()[:count].astype(np.float64)
        except (TypeError, ValueError):  # Python objects that add up, but are no real numbers
            return of_type(array, float) | of_type(array, int) | of_type(array, bool)
        usable[:count] = ~((floats > _FLOAT32_MAX) | (floats < -_FLOAT32_MAX))
    return usable.reshape(array.shape)


def of_type(objects: np.ndarray, kind: type) -> np.ndarray:
    found = map(is_, map(type, objects.flat), repeat(kind))
    return np.fromiter(found, bool, objects.size).reshape(objects.shape)


def are_whole(floats: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return (floats == np.floor(floats)) & (np.abs(floats) <= _LARGEST_EXACT_FLOAT)


def are_names(array: np.ndarray) -> np.ndarray:
    """Which items are short valid text, or 64-bit integers. Only the first False is sure."""
    if array.dtype.kind in "SU":
        return _are_padded_names(array)
    if array.dtype.kind == "f":
        return are_whole(array)
    usable = np.zeros(array.shape, dtype=bool)
    if array.dtype == object:
        texts, integers, floats = (of_type(array, kind) for kind in (str, int, float))
        usable[texts] = _are_valid_texts(array[texts].tolist())
        usable[integers] = (array[integers] >= -INT64_LIMIT) & (array[integers] < INT64_LIMIT)
        usable[floats] = are_whole(array[floats].astype(np.float64))
    return usable


def text_width(names: np.ndarray) -> int:
    """At least the characters to which each name is padded in an array of text."""
    if names.dtype.kind == "U":
        return names.dtype.itemsize // 4
    if names.dtype == object:
        return max(map(len, map(str, names.flat)), default=1)
    return _INTEGER_WIDTH


def as_text(names: np.ndarray) -> np.ndarray:
    """One long name makes every other as long, so the memory is claimed first."""
    if names.dtype.kind == "U":
        return names
    width = max(text_width(names), 1)
    claim_memory(4 * width * names.size)
    return names.astype(f"U{width}")


def _are_valid_texts(texts: list[str]) -> np.ndarray:
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    usable = lengths <= LONGEST_NAME
    claim_memory(4 * int(lengths[usable].sum()))
    before = len(texts) if usable.all() else usable.argmin()
    if fault := _NOT_TEXT.search("".join(texts[:before])):
        usable[np.searchsorted(lengths.cumsum(), fault.start(), side="right")] = False
    return usable


def _are_padded_names(array: np.ndarray) -> np.ndarray:
    unit: Any = np.uint8 if array.dtype.kind == "S" else np.uint32
    native = np.ascontiguousarray(array, array.dtype.newbyteorder("=")).ravel()
    codes, lengths = native.view(unit).reshape(array.size, -1), np.strings.str_len(native)
    foreign = codes > 127 if array.dtype.kind == "S" else (codes >= 0xD800) & (codes <= 0xDFFF)
    usable = (np.count_nonzero(codes, axis=1) == lengths) & ~foreign.any(axis=1)
    return (usable & (lengths <= LONGEST_NAME)).reshape(array.shape)
