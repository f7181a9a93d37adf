"""A table's columns become features: numbers as they are, and text as one feature per value."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from regraft.errors import quoted
from regraft.graphs import fields
from regraft.graphs.features import SPARSE_BELOW, compact
from regraft.graphs.graph import Graph
from regraft.graphs.tables.numbers import read_numbers
from regraft.graphs.tables.table import Table
from regraft.graphs.vocabulary import Vocabulary, feature_names, listed, positions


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
    fields.unique_names(f"{table.name}: features", list(names), len(names), "column")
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
