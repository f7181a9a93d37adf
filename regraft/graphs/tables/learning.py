"""What each column of a model's sources holds: numbers, categories, lists, or nothing of use."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regraft.errors import InvalidGraphError
from regraft.graphs.suspects import TELLING_ROWS, is_running_number
from regraft.graphs.tables.lists import (
    NUMBER_LIST,
    WORD_LIST,
    lengths_of,
    number_lists,
    read_vectors,
    words_of,
)
from regraft.graphs.tables.numbers import NUMBER_LIKE, are_readable, read_numbers
from regraft.graphs.tables.roles import TIME_TITLES
from regraft.graphs.tables.table import MISSING, Column, Table, holds_lists, is_numeric, matches
from regraft.graphs.vocabulary import Columns, folded, is_among, positions
from regraft.layout import Layout, Learnt

MOST_CATEGORIES = 1000
MOST_EDGE_CATEGORIES = 64  # an edge's features are dense, and edges are many
_FEW_CATEGORIES = 4  # which even a handful of nodes may have
_SAMPLE = 200
_LISTS_AMONG_WORDS = 0.05
_UNIX_TIMES = ((9e8, 4e9), (9e11, 4e12))  # in seconds and in milliseconds
_PROSE = re.compile(r"[\r\n]|^.{101}")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    rf"(?i)^(\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|(19|20)\d\d[-/]\d\d$|\d\d?:\d\d"
    rf"|\d\d?[-. ]+{_MONTH}\b|{_MONTH}[-. ]+\d)"
)

EMPTY = "empty"
CONSTANT = "constant"
RUNNING = "a running number"
IDS = "ids"
TIMES = "dates or times"
VARIED = "text with too many different values"
FREE_TEXT = "free text"
NESTED = "neither numbers nor text"
UNREADABLE = "not plain numbers"
NOT_SHARED = "not in every source"

Parts = Sequence[tuple[Table, str]]  # one column, in each source that has it


class _Verdict(NamedTuple):
    """With nothing said, it is a column of numbers."""

    left_out: str | None = None
    values: tuple[str, ...] = ()
    are_tags: bool = False
    width: int = 0


def learn_columns(tables: Sequence[Table], layout: Layout, of_edges: bool, typed: bool) -> Columns:
    """The first table names and orders the columns, and all of them add values.

    If they are ``typed``, one may lack the columns of a type that does not occur in it.
    """
    names = list(tables[0].columns)
    for table in tables[1:] if typed or of_edges else ():
        places = positions(table.columns, names)
        names += [name for name, at in zip(table.columns, places, strict=True) if at is None]
    titles = [dict(zip(positions(t.columns, names), t.columns, strict=True)) for t in tables]
    parts = {
        name: [(t, own[at]) for t, own in zip(tables, titles, strict=True) if at in own]
        for at, name in enumerate(names)
    }
    verdicts = {name: _judged(parts[name], layout, of_edges) for name in names}
    if of_edges:  # whose other columns are never a reason to refuse a source
        if not typed:
            verdicts |= {n: _Verdict(NOT_SHARED) for n in names if len(parts[n]) < len(tables)}
        for name in _unreadable(parts, verdicts):
            if not is_among(name, layout.keep):
                verdicts[name] = _Verdict(UNREADABLE)
    learnt = Learnt(
        left_out={name: found.left_out for name, found in verdicts.items() if found.left_out},
        vectors={name: found.width for name, found in verdicts.items() if found.width},
        tags=tuple(name for name, found in verdicts.items() if found.are_tags),
    )
    columns = Columns(
        None, {n: found.values for n, found in verdicts.items() if found.values}, learnt
    )
    used = (name for name in names if name not in learnt.left_out)
    return replace(columns, feature_names=tuple(f for n in used for f in columns.features_of(n)))


def _judged(parts: Parts, layout: Layout, of_edges: bool) -> _Verdict:
    name, columns = parts[0][1], [table.columns[name] for table, name in parts]
    is_named = is_among(name, layout.categorical)
    is_kept = is_named or is_among(name, layout.keep)
    most = MOST_EDGE_CATEGORIES if of_edges else MOST_CATEGORIES
    if nested := [column for column in columns if pa.types.is_nested(column.type)]:
        items = [pc.list_flatten(column) for column in nested if holds_lists(column)]
        if len(items) < len(nested) or any(pa.types.is_nested(one.type) for one in items):
            return _Verdict(NESTED)
        if all(map(is_numeric, items)) and not is_named:
            return _vector(columns)
        return _categories(_words(columns), most, is_kept, are_tags=True)
    is_declared = any(pa.types.is_dictionary(column.type) for column in columns)
    if not (is_declared or is_named) and all(_plainly_numbers(*part) for part in parts):
        return _numbers(parts, of_edges, is_kept)
    counted = _counted(table.text(name) for table, name in parts)
    values, counts = pa.array(counted, pa.string()), np.fromiter(counted.values(), np.int64)
    if not (present := ~matches(values, MISSING)).any():
        return _Verdict(EMPTY)

    def mostly(fitting: np.ndarray) -> bool:
        fitting = fitting[present]
        return any(2 * n[fitting].sum() >= n.sum() for n in (counts[present], present[present]))

    if not (is_declared or is_named):
        is_date = matches(values, _DATE)
        if mostly(is_date) and not is_kept:
            return _Verdict(TIMES)
        if mostly(matches(values, NUMBER_LIST) & ~are_readable(values) & ~is_date):
            return _vector(columns)
        if mostly(matches(values, NUMBER_LIKE) & ~is_date):
            return _numbers(parts, of_edges, is_kept)
    if (
        not is_declared
        and counts[matches(values, WORD_LIST)].sum() >= _LISTS_AMONG_WORDS * counts.sum()
    ):
        return _categories(_words(columns), most, is_kept, are_tags=True)
    found = _categories(counted, most, is_kept, as_spelt=is_declared)
    is_constant = len(found.values) == 1 and counts.sum() == sum(map(len, columns)) >= TELLING_ROWS
    return _Verdict(CONSTANT) if of_edges and is_constant and not is_kept else found


def _plainly_numbers(table: Table, name: str) -> bool:
    """A quick answer for most columns, which spares counting their values."""
    column = table.columns[name]
    if is_numeric(column):
        return column.null_count < len(column)
    return are_readable(_sample(table, name)).mean() > 0.5


def _sample(table: Table, name: str) -> Column:
    rows = np.unique(np.linspace(0, table.rows - 1, _SAMPLE).astype(np.int64))
    return table.only([name]).take(rows).text(name)


def _numbers(parts: Parts, of_edges: bool, is_kept: bool) -> _Verdict:
    if is_kept or not (of_edges or all(_may_count(*part) for part in parts)):
        return _Verdict()
    name = folded(parts[0][1])
    try:
        columns = [read_numbers(table, [name], np.float64)[name] for table, name in parts]
    except InvalidGraphError:  # which is for the reader of all columns to say
        return _Verdict()
    values = np.concatenate(columns)
    known = values[~np.isnan(values)]
    if of_edges and len(known):
        least, largest = known.min(), known.max()
        if name in TIME_TITLES or any(low < least and largest < high for low, high in _UNIX_TIMES):
            return _Verdict(TIMES)
        if re.search("(^|[ _~])id$", name):
            return _Verdict(IDS)
        if least == largest and len(known) == len(values) >= TELLING_ROWS:
            return _Verdict(CONSTANT)
    telling = [column for column in columns if len(column) >= TELLING_ROWS]
    return _Verdict(RUNNING if telling and all(map(is_running_number, telling)) else None)


def _may_count(table: Table, name: str) -> bool:
    if name.isdecimal():  # a matrix's column, and no export's
        return False
    cells = _sample(table, name)
    cells = cells.filter(~matches(cells, MISSING))
    is_whole = matches(cells, r"^-?\d+([^\d]\d{3})*([.,]0+)?$").all()
    return bool(is_whole) and len(pc.unique(cells)) == len(cells)


def _vector(columns: Sequence[Column]) -> _Verdict:
    lengths = np.concatenate([lengths_of(number_lists(column)) for column in columns])
    if not lengths.any():
        return _Verdict(EMPTY)
    return _Verdict(width=int(np.bincount(lengths[lengths > 0]).argmax()))


def _words(columns: Sequence[Column]) -> Counter[str]:
    return _counted(words_of(column)[1] for column in columns)


def _counted(texts: Iterable[Column]) -> Counter[str]:
    counted: Counter[str] = Counter()
    for cells in texts:
        values, counts = pc.value_counts(cells).flatten()
        counted.update(dict(zip(values.to_pylist(), counts.to_pylist(), strict=True)))
    del counted[""]
    return counted


def _categories(
    counted: Counter[str],
    most: int,
    is_kept: bool,
    *,
    as_spelt: bool = False,
    are_tags: bool = False,
) -> _Verdict:
    """A column that is kept despite its many values has features for the commonest."""
    if not is_kept and len(counted) > min(max(counted.total() / 2, _FEW_CATEGORIES), most):
        return _Verdict(VARIED)
    short = [value for value in counted if not _PROSE.search(value)]
    if not short or (len(short) < len(counted) and not is_kept):
        return _Verdict(FREE_TEXT if counted else EMPTY)
    # Of the spellings of one value, the commonest comes last and is kept.
    ranked = sorted(short, key=lambda value: (counted[value], value))
    spellings = {value if as_spelt else folded(value): value for value in ranked[-most:]}
    return _Verdict(values=tuple(sorted(spellings.values())), are_tags=are_tags)


def _unreadable(parts: Mapping[str, Parts], verdicts: dict[str, _Verdict]) -> list[str]:
    """The columns of numbers that cannot be read, alone or beside the earlier ones."""

    def can_read(names: Sequence[str]) -> bool:
        by_table: dict[Table, list[str]] = {}
        try:
            for name in names:
                for table, title in parts[name]:
                    if width := verdicts[name].width:
                        read_vectors(table, title, width)
                    else:
                        by_table.setdefault(table, []).append(title)
            for table, titles in by_table.items():
                read_numbers(table, titles)
        except InvalidGraphError:
            return False
        return True

    names = [name for name, found in verdicts.items() if not (found.left_out or found.values)]
    if can_read(names):
        return []
    good: list[str] = []
    for name in names:
        good += [name] * can_read([*good, name])
    return [name for name in names if name not in good]
