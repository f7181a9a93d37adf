"""A table's columns become features, in the way that was learnt from a model's sources.

Numbers stay as they are, text gets a feature for each value, and a list one for each position.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from regraft.errors import quoted
from regraft.graphs import checks
from regraft.graphs.features import SPARSE_BELOW, compact
from regraft.graphs.graph import Graph
from regraft.graphs.inputs import lacks_a_type
from regraft.graphs.tables import learning
from regraft.graphs.tables.lists import read_vectors, words_of
from regraft.graphs.tables.numbers import read_numbers
from regraft.graphs.tables.table import MISSING, Table, is_numeric, matches
from regraft.graphs.validation import MOST_EDGE_FEATURES
from regraft.graphs.vocabulary import Columns, Vocabulary, listed, positions

_NO_GAPS = "and the model takes no missing values; fill it in, or fit with --missing allow"
_ADVICE = {
    learning.RUNNING: "--keep takes it all the same",
    learning.VARIED: "see --id, --link and --keep",
    learning.TIMES: "see --time",
    learning.IDS: "see --categorical",
    learning.UNREADABLE: "--keep shows the cell at fault",
}


def with_features(graph: Graph, table: Table, vocabulary: Vocabulary) -> Graph:
    columns, said = vocabulary.nodes, list(graph.warnings)
    table = _without_left_out(table, columns, said)
    wanted = list(table.columns) if columns.feature_names is None else columns.titles
    if columns.feature_names is None:
        said.append(
            f"{table.name}: the model's features have no names, so the columns are taken in order"
        )
    if lacks_a_type(graph.node_type, graph.node_type_names, vocabulary.inputs.node_types):
        table = _with_absent(table, wanted)
    found, others = _find_columns(table, wanted)
    if empty := [name for name in others if matches(table.text(name), MISSING).all()]:
        said.append(f"{table.name}: {listed(empty)} is left out: {learning.EMPTY}")
    _require(table, wanted, found, others := [name for name in others if name not in empty])
    if others:
        raise table.fault(
            f"the model has no feature for its column {listed(others)}; remove it, or --ignore it"
        )
    blocks, names = _encoded(table, found, columns, vocabulary, "nodes", said)
    x: Any = graph.x
    if sum(b.shape[1] if isinstance(b, np.ndarray) else 1 for b in blocks) < SPARSE_BELOW * len(
        names
    ):
        x = sparse.hstack(list(map(sparse.coo_array, blocks)))
    elif blocks:
        x = _side_by_side(blocks)
    return replace(
        graph,
        x=compact(x),
        feature_names=names,
        categories=columns.categories,
        warnings=tuple(said),
    )


def with_edge_features(graph: Graph, table: Table, vocabulary: Vocabulary) -> Graph:
    columns, said, inputs = vocabulary.edges, list(graph.warnings), vocabulary.inputs
    table = _without_left_out(table, columns, said)
    wanted = columns.titles
    if columns.feature_names is None and len(table.columns) == inputs.edge_features:
        wanted = list(table.columns)
        said.append(f"{table.name}: the model's edge features have no names, so are taken in order")
    if lacks_a_type(graph.edge_type, graph.edge_type_names, inputs.edge_types):
        table = _with_absent(table, wanted)
    found, others = _find_columns(table, wanted)
    if others:
        said.append(
            f"{table.name}: {listed(others)} is ignored: the model has no such edge feature"
        )
    if not found:
        return replace(graph, warnings=tuple(said))
    _require(table, wanted, found, others)
    blocks, names = _encoded(table, found, columns, vocabulary, "edges", said)
    if len(names) > MOST_EDGE_FEATURES:
        raise table.fault(f"its columns make over {MOST_EDGE_FEATURES} features; --ignore some")
    return replace(
        graph,
        edge_attr=_side_by_side(blocks),
        edge_feature_names=names,
        edge_categories=columns.categories,
        warnings=tuple(said),
    )


def _without_left_out(table: Table, columns: Columns, said: list[str]) -> Table:
    reasons = columns.learnt.left_out
    by_reason: dict[str, list[str]] = {}
    for name, at in zip(table.columns, positions(table.columns, list(reasons)), strict=True):
        by_reason.setdefault("" if at is None else list(reasons.values())[at], []).append(name)
    kept = by_reason.pop("", [])
    for reason, names in by_reason.items():
        advice = f"; {_ADVICE[reason]}" if reason in _ADVICE else ""
        said.append(f"{table.name}: {', '.join(map(quoted, names))} is left out: {reason}{advice}")
    return table.only(kept)


def _with_absent(table: Table, wanted: Sequence[str]) -> Table:
    """The columns of a type that does not occur need not come, and are then missing."""
    found, _ = _find_columns(table, wanted)
    absent = {name: pa.nulls(table.rows) for name in wanted if name not in found}
    return replace(table, columns=table.columns | absent)


def _find_columns(table: Table, wanted: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The table's name for each wanted column that it has, and its other columns."""
    found: dict[str, str] = {}
    others = []
    for name, at in zip(table.columns, positions(table.columns, wanted), strict=True):
        if at is None:
            others.append(name)
        elif found.setdefault(wanted[at], name) != name:
            raise table.fault(f"the columns {listed([found[wanted[at]], name])} mean the same")
    return {name: found[name] for name in wanted if name in found}, others


def _require(
    table: Table, wanted: Sequence[str], found: Mapping[str, str], others: list[str]
) -> None:
    if missing := [name for name in wanted if name not in found]:
        instead = f"; it has {listed(others)} instead" if others else ""
        raise table.fault(f"it lacks the model's column {listed(missing)}{instead}")


def _encoded(
    table: Table,
    found: Mapping[str, str],
    columns: Columns,
    vocabulary: Vocabulary,
    unit: str,
    said: list[str],
) -> tuple[list[Any], tuple[str, ...]]:
    """A block of features for each column, and their names. Warnings are added to ``said``."""
    learnt, takes_gaps = columns.learnt, vocabulary.inputs.missing or not vocabulary.is_fitted
    plain = [found[name] for name in found if name not in (*columns.categories, *learnt.vectors)]
    numbers, blocks = read_numbers(table, plain), []
    for name, title in found.items():
        if name in columns.categories:
            block, notes = _one_hot(
                table, title, columns.categories[name], name in learnt.tags, unit
            )
            said += notes
        else:
            width = learnt.vectors.get(name)
            block = read_vectors(table, title, width) if width else numbers[title][:, None]
            if not takes_gaps:
                table.refuse(title, np.isnan(block).any(axis=1), f"is not a number, {_NO_GAPS}")
        blocks.append(block)
    said += _spelt_gaps(table, numbers)
    names = tuple(feature for name in found for feature in columns.features_of(name))
    checks.unique_names(f"{table.name}: features", list(names), len(names), "column")
    return blocks, names


def _side_by_side(blocks: Sequence[Any]) -> np.ndarray:
    return np.hstack([block.toarray() if sparse.issparse(block) else block for block in blocks])


def _spelt_gaps(table: Table, numbers: Mapping[str, np.ndarray]) -> Iterator[str]:
    spellings: dict[str, list[str]] = {}
    for name, values in numbers.items():
        if not is_numeric(table.columns[name]) and (gaps := np.isnan(values)).any():
            for word in filter(None, pc.unique(table.text(name).filter(gaps)).to_pylist()):
                spellings.setdefault(word, []).append(name)
    for word, names in spellings.items():
        yield f"{table.name}: {quoted(word)} is read as a missing value in {listed(names)}"


def _one_hot(
    table: Table, name: str, values: Sequence[str], are_tags: bool, unit: str
) -> tuple[sparse.coo_array, list[str]]:
    """An empty cell has none of the features, and nor has a value that the model never saw."""
    rows, cells = (
        words_of(table.columns[name]) if are_tags else (np.arange(table.rows), table.text(name))
    )
    distinct = pc.unique(cells).to_pylist()
    places = positions(distinct, values)
    by_value = np.array([-1 if at is None else at for at in places], np.int64)
    codes = by_value[np.asarray(pc.index_in(cells, pa.array(distinct, pa.string())))]
    is_known = codes >= 0
    ones = np.ones(is_known.sum(), np.float32)
    block = sparse.coo_array((ones, (rows[is_known], codes[is_known])), (table.rows, len(values)))
    unseen = [value for value, at in zip(distinct, places, strict=True) if value and at is None]
    notes = []
    if unseen:
        count = len(np.unique(rows[~is_known & np.asarray(pc.not_equal(cells, ""))]))
        effect = "have a word that does not count" if are_tags else "count as having no value there"
        notes.append(
            f"the model never saw {listed(unseen)}, so {count} of {table.rows} {unit} {effect}"
        )
    if shared := [at for at, count in Counter(places).items() if at is not None and count > 1]:
        spellings = [value for value, at in zip(distinct, places, strict=True) if at == shared[0]]
        notes.append(f"{listed(spellings)} count as one value")
    notes = [f"{table.name}, column {quoted(name)}: {note}" for note in notes]
    return block.tocsr().sign().tocoo() if are_tags else block, notes
