"""Which of the sources' columns hold text, and which values."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regraft.errors import quoted
from regraft.graphs.tables.numbers import NUMBER_LIKE
from regraft.graphs.tables.table import MISSING, Table, is_numeric, matches
from regraft.graphs.vocabulary import Vocabulary, feature_names, folded, positions

MOST_CATEGORIES = 1000
_FEW_CATEGORIES = 4  # which even a handful of nodes may have
_LONGEST_CATEGORY = 100
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    rf"(?i)^(\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|(19|20)\d\d[-/]\d\d$|\d\d?:\d\d"
    rf"|\d\d?[-. ]+{_MONTH}\b|{_MONTH}[-. ]+\d)"
)


def learn_columns(tables: Sequence[Table]) -> Vocabulary:
    """The first table names and orders the columns, and all of them add values."""
    names = list(tables[0].columns)
    places = [dict(zip(positions(t.columns, names), t.columns, strict=True)) for t in tables]
    categories = {}
    for at, name in enumerate(names):
        parts = [(t, own[at]) for t, own in zip(tables, places, strict=True) if at in own]
        if values := _categories(parts):
            categories[name] = values
    return Vocabulary(feature_names=feature_names(names, categories), categories=categories)


def _categories(parts: Sequence[tuple[Table, str]]) -> tuple[str, ...]:
    """None for a column of numbers, which stays one despite a typo or a gap."""
    is_declared = any(pa.types.is_dictionary(table.columns[name].type) for table, name in parts)
    if not is_declared and all(_are_numbers(table, name) for table, name in parts):
        return ()
    counted: Counter[str] = Counter()
    for table, name in parts:
        values, counts = pc.value_counts(table.text(name)).flatten()
        counted.update(dict(zip(values.to_pylist(), counts.to_pylist(), strict=True)))
    del counted[""]
    values, counts = pa.array(counted, pa.string()), np.fromiter(counted.values(), np.int64)
    present = ~matches(values, MISSING)

    def mostly(pattern: str) -> bool:
        fitting = matches(values, pattern)[present]
        return any(2 * n[fitting].sum() >= n.sum() for n in (counts[present], present[present]))

    fix = "remove the column, or turn it into numbers"
    if not is_declared and present.any() and mostly(_DATE):
        for table, name in parts:
            table.refuse(name, matches(table.text(name), _DATE), f"is a date or a time; {fix}")
    if not is_declared and mostly(NUMBER_LIKE):
        return ()
    if len(values) > min(max(counts.sum() / 2, _FEW_CATEGORIES), MOST_CATEGORIES):
        table, name = parts[0]
        raise table.fault(
            f"the column {quoted(name)} has {len(values)} different texts for {counts.sum()} "
            f"nodes, too many to learn as categories; {fix}"
        )
    for table, name in parts:
        prose = matches(table.text(name), rf"[\r\n]|^.{{{_LONGEST_CATEGORY}}}.")
        table.refuse(name, prose, f"is free text; {fix}")
    if is_declared:
        return tuple(sorted(counted))
    # Of the spellings of one value, the commonest comes last and is kept.
    spellings = {folded(value): value for value in sorted(counted, key=lambda v: (counted[v], v))}
    return tuple(sorted(spellings.values()))


def _are_numbers(table: Table, name: str) -> bool:
    """A quick answer for most columns, which spares counting their values."""
    return is_numeric(table.columns[name]) or matches(table.text(name), NUMBER_LIKE).mean() > 0.5
