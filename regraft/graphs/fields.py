"""Checks on one field of a graph. Each error names the field, the place and the cause."""

from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np

from regraft.errors import InvalidGraphError, quoted

_LONGEST_NAME = 1024
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_INT64_LIMIT = 2**63


def numbers(field: str, value: Any) -> np.ndarray:
    """``value`` as an array of booleans, integers or floats."""
    array = _regular(field, value)
    if array.dtype.kind in "biuf":
        return array
    for place, item in np.ndenumerate(np.asarray(value, dtype=object)):
        if not isinstance(item, int | float):
            raise InvalidGraphError(f"{_at(field, place)} is {_shown(item)}, not a number")
        if abs(item) > _FLOAT32_MAX:
            raise InvalidGraphError(f"{_at(field, place)} is {quoted(item)}, too large for float32")
    return np.zeros(array.shape) if array.size == 0 else array.astype(np.float64)


def finite_floats(field: str, value: Any) -> np.ndarray:
    array = numbers(field, value)
    with np.errstate(over="ignore"):
        floats = array.astype(np.float32, copy=False)
    if (place := first_place(~np.isfinite(floats))) is not None:
        cause = "too large for float32" if np.isfinite(array[place]) else "but must be finite"
        shown = "NaN" if np.isnan(array[place]) else array[place]
        raise InvalidGraphError(f"{_at(field, place)} is {shown}, {cause}")
    return floats


def integers(field: str, value: Any) -> np.ndarray:
    array = numbers(field, value)
    if array.dtype.kind in "uf":
        with np.errstate(invalid="ignore", over="ignore"):
            fits = (array == np.floor(array)) & (np.abs(array) < _INT64_LIMIT)
        if (place := first_place(~fits)) is not None:
            raise InvalidGraphError(f"{_at(field, place)} is {array[place]}, not a 64-bit integer")
    return array.astype(np.int64, copy=False)


def mask(field: str, value: Any) -> np.ndarray:
    array = numbers(field, value)
    if (place := first_place((array != 0) & (array != 1))) is not None:
        raise InvalidGraphError(f"{_at(field, place)} is {array[place]}, not true or false")
    return array.astype(bool)


def names(field: str, value: Any) -> np.ndarray:
    """Strings and integers, each keeping its type. Whole floats count as integers."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "iu":
        return _regular(field, value)
    array = _regular(field, value, dtype=object)
    kinds = set(map(type, array.flat))
    if list in kinds:
        raise InvalidGraphError(f"{field}: its rows differ in length")
    if kinds == {int}:
        with suppress(OverflowError):
            return array.astype(np.int64)
    for place, item in np.ndenumerate(array):
        array[place] = _name(field, place, item)
    kinds = set(map(type, array.flat))
    if len(kinds) > 1:
        return array
    return array.astype(str if kinds == {str} else np.int64)


def unique_names(field: str, value: Any, count: int, unit: str) -> np.ndarray:
    array = one_each(field, names(field, value), count, unit)
    texts = array.astype(str).tolist()
    if len(set(texts)) < count:
        repeated = Counter(texts).most_common(1)[0][0]
        raise InvalidGraphError(f"{field}: {quoted(repeated)} appears more than once")
    return array


def rows_of(field: str, wanted: np.ndarray, node_ids: np.ndarray) -> np.ndarray:
    """The row of each id in ``wanted``. Ids are compared as text, so 7 and "7" are one node."""
    if not (wanted.dtype == node_ids.dtype and wanted.dtype.kind in "iu"):
        wanted_keys, keys = wanted.astype(str), node_ids.astype(str)
    else:
        wanted_keys, keys = wanted, node_ids
    order = np.argsort(keys)
    rows = order[np.searchsorted(keys, wanted_keys, sorter=order).clip(max=len(keys) - 1)]
    if (place := first_place(keys[rows] != wanted_keys)) is not None:
        raise InvalidGraphError(
            f"{_at(field, place)} is {quoted(wanted.item(place))}, but the graph has no such node"
        )
    return rows


def within(field: str, array: np.ndarray, low: float, high: float, rule: str) -> np.ndarray:
    """``array``, if all of it lies in ``[low, high]``. ``rule`` says why it must."""
    if (place := first_place((array < low) | (array > high))) is not None:
        raise InvalidGraphError(f"{_at(field, place)} is {array[place]!s}, but {rule}")
    return array


def one_each(field: str, array: np.ndarray, count: int, unit: str) -> np.ndarray:
    if array.shape != (count,):
        raise InvalidGraphError(
            f"{field}: expected a list of {count}, one per {unit}, "
            f"but its shape is {list(array.shape)}"
        )
    return array


def first_place(faults: np.ndarray) -> tuple[int, ...] | None:
    if not faults.any():
        return None
    return tuple(int(index) for index in np.unravel_index(faults.argmax(), faults.shape))


def _regular(field: str, value: Any, dtype: type | None = None) -> np.ndarray:
    try:
        array = np.asarray(value) if dtype is None else np.array(value, dtype)
    except ValueError:
        raise InvalidGraphError(f"{field}: its rows differ in length") from None
    if array.ndim > 2:
        raise InvalidGraphError(f"{field}: it has {array.ndim} dimensions, and no field has over 2")
    return array


def _name(field: str, place: tuple[int, ...], item: Any) -> str | int:
    if isinstance(item, float) and item.is_integer() and abs(item) <= 2**53:
        return int(item)
    if type(item) is int and -_INT64_LIMIT <= item < _INT64_LIMIT:
        return item
    if isinstance(item, bytes) and item.isascii():
        item = item.decode()
    if not isinstance(item, str):
        cause = "not a string or a 64-bit integer"
    elif len(item) > _LONGEST_NAME:
        cause = f"longer than {_LONGEST_NAME} characters"
    # NumPy strips a trailing NUL, and a lone surrogate cannot be written back as UTF-8.
    elif "\0" in item or item.encode(errors="replace").decode() != item:
        cause = "not valid text"
    else:
        return str(item)
    raise InvalidGraphError(f"{_at(field, place)} is {_shown(item)}, {cause}")


def _at(field: str, place: tuple[int, ...]) -> str:
    return field + "".join(f"[{index}]" for index in place)


def _shown(item: Any) -> str:
    return "null" if item is None else quoted(item)
