"""A column of times: dates as programs and people write them, or numbers."""

import re
import warnings
from contextlib import suppress

import numpy as np
import pyarrow.compute as pc

from regraft.errors import quoted
from regraft.graphs.dates import ALWAYS, in_seconds
from regraft.graphs.tables.numbers import are_readable, read_numbers
from regraft.graphs.tables.table import MISSING, Table, is_numeric, matches
from regraft.layout import Layout

_ISO = "ISO8601"
_GUESSING_VALUES = 20


def read_times(table: Table, layout: Layout) -> np.ndarray | None:
    """As ``dates`` has them. Where nothing is cut, numbers are left as they are."""
    if not (name := table.roles.get("time")) or not (layout.by or layout.link):
        return None
    if layout.time_format or not _holds_numbers(table, name):
        if layout.by == "step":
            raise table.fault(f"the column {quoted(name)} holds no numbers; choose another --by")
        times = _of_dates(table, name, layout.time_format)
    else:
        times = read_numbers(table, [name], np.float64)[name]
        if layout.by:
            times, said = in_seconds(times, layout.by, f"{table.name}, column {quoted(name)}")
            table.warnings += said
    return np.where(table.lacks(name), ALWAYS, times)


def _holds_numbers(table: Table, name: str) -> bool:
    if is_numeric(table.columns[name]):
        return True
    cells = table.text(name)
    return 2 * are_readable(cells).sum() >= (~matches(cells, MISSING)).sum()


def _of_dates(table: Table, name: str, given: str | None) -> np.ndarray:
    cells = table.text(name)
    distinct = pc.unique(cells)
    codes, is_there = np.asarray(pc.index_in(cells, distinct)), ~matches(distinct, MISSING)
    for quarter in range(1, 5):
        pattern, month = rf"(?i)^(\d{{4}})[- ]?Q{quarter}$", rf"\1-{3 * quarter - 2:02}"
        distinct = distinct if given else pc.replace_substring_regex(distinct, pattern, month)
    texts = np.array(pc.if_else(is_there, distinct, None).to_pylist(), object)
    readings = {given or _ISO: _parsed(table, texts, given or _ISO)}
    if not given and np.isnan(readings[_ISO][is_there]).any():
        forms = _likely_forms(texts[is_there][:_GUESSING_VALUES])
        readings |= {form: _parsed(table, texts, form) for form in forms}
    best = min(readings, key=lambda form: np.isnan(readings[form]).sum())
    times = readings[best]
    cause = f"does not fit --time-format {given}" if given else "is not a date like the others"
    if not given and np.isnan(times).all():
        cause = "is not a date that can be read; give a --time-format, such as %d/%m/%y"
    table.refuse(name, (np.isnan(times) & is_there)[codes], cause)
    for form, other in readings.items():
        if not np.isnan(other[is_there]).any():
            cause = f"may be {best} or {form}, and no other date shows which; give a --time-format"
            table.refuse(name, ((other != times) & is_there)[codes], cause)
    return times[codes]


def _likely_forms(texts: np.ndarray) -> list[str]:
    from pandas.tseries.api import guess_datetime_format

    with warnings.catch_warnings(action="ignore"):
        forms = {guess_datetime_format(text, first) for text in texts for first in (False, True)}
    # Nobody writes the day between the year and the month.
    return sorted(form for form in forms if form and not re.match("%Y.?%d", form))


def _parsed(table: Table, texts: np.ndarray, form: str) -> np.ndarray:
    import pandas as pd

    with suppress(ValueError):
        times = pd.to_datetime(texts, format=form, errors="coerce", utc=True).tz_localize(None)
        seconds = times.to_numpy().astype("datetime64[ms]").astype(np.int64) / 1000
        return np.where(times.isna(), np.nan, seconds)
    raise table.fault(f"--time-format: {quoted(form)} is not a format such as %d/%m/%Y")
