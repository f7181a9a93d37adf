"""A table's columns become features: numbers as they are, and text as one feature per value.

Which columns hold text, and which values, is learnt from a model's sources.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from regraft.errors import quoted
from regraft.graphs import checks
from regraft.graphs.features import SPARSE_BELOW, compact
from regraft.graphs.graph import Graph
from regraft.graphs.tables.numbers import NUMBER_LIKE, read_numbers
from regraft.graphs.tables.table import MISSING, Table, is_numeric, matches
from regraft.graphs.vocabulary import Vocabulary, feature_names, folded, listed, positions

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


def with_features(graph: Graph, table: Table, vocabulary: Vocabulary) -> Graph:
    categories = vocabulary.categories
    found = find_columns(table, vocabulary.columns or list(table.columns))
    numbers = read_numbers(table, [found[name] for name in found if name not in categories])
    blocks, warnings = [], list(graph.warnings)
    if vocabulary.feature_names is None:
        warnings.append(
            f"{table.name}: the model's features have no names, so the columns are taken in order"
        )
    for name, column in found.items():
        if name in categories:
            block, notes = _one_hot(table, column, categories[name])
            warnings += notes
        else:
            block = numbers[column][:, None]
        blocks.append(block)
    names = feature_names(found, categories)
    checks.unique_names(f"{table.name}: features", list(names), len(names), "column")
    if len(blocks) < SPARSE_BELOW * len(names):
        x = sparse.hstack(list(map(sparse.coo_array, blocks)))
    else:
        x = np.hstack([block.toarray() if sparse.issparse(block) else block for block in blocks])
    return replace(
        graph, x=compact(x), feature_names=names, categories=categories, warnings=tuple(warnings)
    )


def find_columns(table: Table, wanted: Sequence[str]) -> dict[str, str]:
    """The table's name for each wanted column. It must have no other."""
    found: dict[str, str] = {}
    others = []
    for name, at in zip(table.columns, positions(table.columns, wanted), strict=True):
        if at is None:
            others.append(name)
        elif found.setdefault(wanted[at], name) != name:
            raise table.fault(f"the columns {listed([found[wanted[at]], name])} mean the same")
    if missing := [name for name in wanted if name not in found]:
        instead = f"; it has {listed(others)} instead" if others else ""
        raise table.fault(f"it lacks the model's column {listed(missing)}{instead}")
    if others:
        raise table.fault(f"the model has no feature for its column {listed(others)}; remove it")
    return {name: found[name] for name in wanted}


def _one_hot(table: Table, name: str, values: Sequence[str]) -> tuple[sparse.coo_array, list[str]]:
    """An empty cell has none of the features, and nor has a value that the model never saw."""
    cells = table.text(name)
    distinct = pc.unique(cells).to_pylist()
    places = positions(distinct, values)
    by_value = np.array([-1 if at is None else at for at in places])
    codes = by_value[np.asarray(pc.index_in(cells, pa.array(distinct, pa.string())))]
    rows = np.flatnonzero(codes >= 0)
    ones = np.ones(len(rows), np.float32)
    block = sparse.coo_array((ones, (rows, codes[rows])), (table.rows, len(values)))
    unseen = [value for value, at in zip(distinct, places, strict=True) if value and at is None]
    notes = []
    if unseen:
        count = np.count_nonzero((codes < 0) & np.asarray(pc.not_equal(cells, "")))
        notes.append(
            f"the model never saw {listed(unseen)}, so {count} of {table.rows} nodes count as "
            "having no value there"
        )
    if shared := [at for at, count in Counter(places).items() if at is not None and count > 1]:
        spellings = [value for value, at in zip(distinct, places, strict=True) if at == shared[0]]
        notes.append(f"{listed(spellings)} count as one value")
    return block, [f"{table.name}, column {quoted(name)}: {note}" for note in notes]
