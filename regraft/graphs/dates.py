"""Times as seconds since 1970 in UTC, and the numbers and names of the periods that hold them.

A time is NaN where it is missing, and ``ALWAYS`` for a row of a table that has no times. By
``step``, times are plain numbers, and each whole number is a period.
"""

import re
from contextlib import suppress
from datetime import date

import numpy as np

from regraft.errors import InvalidGraphError, InvalidInputError, quoted
from regraft.layout import Span

ALWAYS = -np.inf
_DAY = 86_400
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_ONE = np.timedelta64(1, "Y"), np.timedelta64(1, "M"), np.timedelta64(1, "D")
_MONDAY = -3  # the last one before 1970
_UNITS = {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
_LIKELY_SECONDS = (1e8, 5e9)  # from 1973 to 2128
_CALENDAR = (-6e10, 2.5e11)  # about the years that Python's dates have


def in_seconds(numbers: np.ndarray, by: Span, where: str) -> tuple[np.ndarray, list[str]]:
    """Of years, digits such as 202401 or 20240131, or Unix times, with a warning for a guess."""
    times, known = numbers.astype(np.float64), np.isfinite(numbers)
    if by == "step" or not len(values := times[known]):
        return times, []
    if (found := _of_digits(values)) is not None:
        times[known], finest = found
        if by not in ("year", *{"month": _MONTHS, "day": (by,), "year": ()}[finest]):
            raise InvalidGraphError(f"{where}: it gives only the {finest}, and so no {by}")
        return times, []
    for unit, size in _UNITS.items():
        seconds = values / size
        is_likely = _LIKELY_SECONDS[0] < np.median(seconds) < _LIKELY_SECONDS[1]
        if is_likely and _CALENDAR[0] < seconds.min() and seconds.max() < _CALENDAR[1]:
            days = period_numbers(np.array([seconds.min(), seconds.max()]), "day")
            first, last = (period_name(int(day), "day") for day in days)
            return times / size, [f"{where} is read as Unix {unit}, from {first} to {last}"]
    raise InvalidGraphError(
        f"{where}: its numbers, from {values.min():.15g} to {values.max():.15g}, are not years, "
        "dates or Unix times; give --time-format, or --by step if they count periods"
    )


def _of_digits(values: np.ndarray) -> tuple[np.ndarray, str] | None:
    if (values != np.floor(values)).any():
        return None
    for finest, scale, padding in (("year", 10_000, 101), ("month", 100, 1), ("day", 1, 0)):
        if values.min() >= 1e7 / scale and values.max() < 3e7 / scale:
            distinct, places = np.unique(values * scale + padding, return_inverse=True)
            with suppress(ValueError):
                days = [date.fromisoformat(f"{digits:.0f}") for digits in distinct]
                return np.array(days, "datetime64[s]").astype(np.float64)[places], finest
    return None


def period_numbers(times: np.ndarray, by: Span) -> np.ndarray:
    """Floats that count up from one period to the next. NaN and ``ALWAYS`` stay as they are."""
    if by == "step":
        return np.floor(times)
    days = np.floor(times / _DAY)
    if by in ("day", "week"):
        return days if by == "day" else np.floor((days - _MONDAY) / 7)
    known = np.isfinite(days)
    months = days[known].astype(np.int64).astype("datetime64[D]").astype("datetime64[M]")
    days[known] = months.astype(np.int64) // _MONTHS[by]
    return days


def period_name(number: int, by: Span) -> str:
    if by == "step":
        return str(number)
    if by == "day":
        return str(np.datetime64(number, "D"))
    if by == "week":
        year, week, _ = np.datetime64(7 * number + _MONDAY, "D").item().isocalendar()
        return f"{year}-W{week:02}"
    year, month = divmod(1970 * 12 + number * _MONTHS[by], 12)
    return f"{year}" + {"year": "", "quarter": f"Q{month // 3 + 1}"}.get(by, f"-{month + 1:02}")


def last_within(name: str, by: Span) -> int:
    """The last period that is over when the named one ends. That may be of another length."""
    return int(period_numbers(np.array([_end(name, by)]), by)[0]) - 1


def first_after(name: str, by: Span) -> int:
    """The first period that starts once the named one has ended."""
    return int(period_numbers(np.array([_end(name, by) - 1]), by)[0]) + 1


def _end(name: str, by: Span) -> float:
    text = name.strip().upper()
    with suppress(ValueError):
        if by == "step":
            return int(text) + 1
        if match := re.fullmatch(r"(\d{4})-?Q([1-4])", text):
            text = f"{match[1]}-{3 * int(match[2]):02}"
        elif match := re.fullmatch(r"(\d{4})-?W(\d\d?)", text):
            text = str(date.fromisocalendar(int(match[1]), int(match[2]), 7))
        if re.fullmatch(r"\d{4}(-\d\d){0,2}", text):
            after = np.datetime64(text) + _ONE[text.count("-")]
            return float(after.astype("datetime64[s]").astype(np.int64))
    forms = "a whole number" if by == "step" else "2024, 2024Q1, 2024-01, 2024-W05 or 2024-01-31"
    raise InvalidInputError(f"{quoted(name)} is not a period; write one as {forms}")
