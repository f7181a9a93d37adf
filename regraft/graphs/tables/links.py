"""Edges between the rows of one table that share a value, such as a device or a director.

A row is linked to the few latest rows before it that have the value. So a common value makes a
chain and not a clique, and no later row changes an earlier one's links.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from regraft.errors import quoted
from regraft.graphs.dates import ALWAYS
from regraft.graphs.graph import FIELDS, NO_TYPE, Graph
from regraft.graphs.tables.lists import words_of
from regraft.graphs.tables.table import MISSING, Table, joined, matches
from regraft.graphs.vocabulary import folded, listed
from regraft.layout import Layout

MOST_LINKS = 5  # from a row to earlier ones, for each of its values
_OWN_EDGES = "edges"


def linking_columns(table: Table, layout: Layout) -> list[str]:
    names = list(dict.fromkeys(name for link in layout.link for name in _pooled(table, link)))
    for role in ("label", "condition"):
        if table.roles.get(role) in names:
            raise table.fault(f"--link {table.roles[role]} would give the label away")
    return names


def _pooled(table: Table, link: str) -> list[str]:
    """The columns of ``a+b`` draw on the same values."""
    names = []
    for title in [link] if table.named(link) else link.split("+"):
        if not (name := table.named(title.strip())):
            raise table.fault(
                f"it has no column {quoted(title)} to link by, only {listed(list(table.columns))}"
            )
        names.append(name)
    return names


def with_links(graph: Graph, table: Table, layout: Layout, is_typed: bool) -> Graph:
    """If it ``is_typed``, each of the layout's links makes edges of a type of its own."""
    ranks = _ranks(graph)
    pairs = [_pairs(table, _pooled(table, link), ranks) for link in layout.link]
    new = np.hstack(pairs)
    added: dict[str, Any] = {
        name: np.full((new.shape[1], *values.shape[1:]), FIELDS[name].fill or 0, values.dtype)
        for name, values in graph.present("edge").items()
    }
    fields = graph.present("edge")
    if graph.time is not None or graph.edge_time is not None:
        fields.setdefault("edge_time", np.full(graph.num_edges, ALWAYS))
        times = np.full(graph.num_nodes, ALWAYS) if graph.time is None else graph.time
        added["edge_time"] = times[new[1]]
    names = graph.edge_type_names
    if is_typed:
        known = names or (_OWN_EDGES,) * bool(graph.num_edges)
        fields.setdefault("edge_type", np.full(graph.num_edges, 0 if known else NO_TYPE))
        names = tuple(dict.fromkeys([*known, *layout.link]))
        types = [names.index(link) for link in layout.link]
        added["edge_type"] = np.repeat(types, [part.shape[1] for part in pairs])
    fields = {name: np.concatenate([values, added[name]]) for name, values in fields.items()}
    idle = [link for link, part in zip(layout.link, pairs, strict=True) if not part.size]
    said = [f"{table.name}: no two rows share a value of {listed(idle)}"] * bool(idle)
    return replace(
        graph,
        warnings=(*graph.warnings, *said),
        edge_index=np.hstack([graph.edge_index, new]),
        edge_type_names=names,
        **fields,
    )


def _ranks(graph: Graph) -> np.ndarray:
    """By time, and then by a hash of the id, since a file may be sorted by its labels."""
    from pandas.util import hash_array

    keys = [hash_array(graph.node_names.astype(str).astype(object), categorize=False)]
    return np.argsort(np.lexsort(keys if graph.time is None else [*keys, graph.time]))


def _pairs(table: Table, names: list[str], ranks: np.ndarray) -> np.ndarray:
    """``[2, E]`` rows, from the earlier to the later."""
    found = [words_of(table.columns[name]) for name in names]
    rows, words = np.concatenate([rows for rows, _ in found]), joined([words for _, words in found])
    distinct, count = pc.unique(words), len(ranks)
    spellings: dict[str, int] = {}
    codes = np.array(
        [spellings.setdefault(folded(v), len(spellings)) for v in distinct.to_pylist()]
    )
    codes = np.where(matches(distinct, MISSING), -1, codes).astype(np.int64)
    values = codes[np.asarray(pc.index_in(words, distinct))]
    values, places = np.divmod(np.unique((values * count + ranks[rows])[values >= 0]), count)
    rows = np.argsort(ranks)[places]
    keys = [
        (rows[:-back] * count + rows[back:])[values[:-back] == values[back:]]
        for back in range(1, MOST_LINKS + 1)
    ]
    return np.array(np.divmod(np.unique(np.concatenate(keys)), count))
