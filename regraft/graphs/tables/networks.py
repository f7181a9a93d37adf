"""Graphs whose nodes and edges carry attributes: NetworkX's own, and node-link JSON."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs.graph import FIELDS
from regraft.graphs.tables.draft import Draft
from regraft.graphs.tables.edges import of_tables
from regraft.graphs.tables.table import Table, column_of, holds_lists
from regraft.graphs.vocabulary import folded


def of_networkx(network: Any, labels: bool) -> Draft:
    """A node that is neither a string nor an integer has its text as its id."""
    ids = {node: int(node) if isinstance(node, Integral) else str(node) for node in network}
    node_default, edge_default = (network.graph.get(f"{of}_default", {}) for of in ("node", "edge"))
    names, links = list(ids.values()), list(network.edges(data=True))
    nodes = _table(
        "nodes",
        [{**node_default, **attributes} for _, attributes in network.nodes(data=True)],
        lambda at: f"node {quoted(names[at])}",
        id=names,
    )
    edges = _table(
        "edges",
        [{**edge_default, **attributes} for _, _, attributes in links],
        lambda at: f"edge {quoted(links[at][:2])}",
        source=[ids[link[0]] for link in links],
        target=[ids[link[1]] for link in links],
    )
    return _draft(nodes, edges, labels, network.is_directed(), {"node_ids": names})


def of_node_link(document: Mapping[str, Any], labels: bool) -> Draft:
    """Read here, since NetworkX would merge repeated nodes and make up those that are missing."""
    if len(keys := [key for key in ("links", "edges") if key in document]) != 1:
        raise InvalidGraphError(
            "a node-link graph lists its edges under links or under edges, and this one has "
            + ("both" if keys else "neither")
        )
    nodes, edges = (_listed(key, document[key]) for key in ("nodes", *keys))
    if document.get("multigraph"):
        edges.columns.pop("key", None)
    return _draft(nodes, edges, labels, document.get("directed") is not False, {})


def _listed(key: str, records: Any) -> Table:
    if not isinstance(records, list | tuple) or not all(isinstance(r, Mapping) for r in records):
        example = '{"id": "a", "age": 31}' if key == "nodes" else '{"source": "a", "target": "b"}'
        raise InvalidGraphError(f"{key}: expected a list of objects such as {example}")
    return _table(key, records, lambda at: f"item {at}")


def _table(
    name: str, records: Sequence[Mapping[Any, Any]], place: Callable[[int], str], **own: list[Any]
) -> Table:
    table = Table(name, len(records), place)
    table.add((key, column_of(values)) for key, values in own.items())
    for key in dict.fromkeys(key for record in records for key in record):
        if (title := folded(str(key))) not in own:
            is_weight = name != "nodes" and title in FIELDS["edge_weight"].titles
            default = 1 if is_weight else None  # as in NetworkX
            table.add([(str(key), column_of([record.get(key, default) for record in records]))])
    return table


def _draft(nodes: Table, edges: Table, labels: bool, directed: bool, more: dict[str, Any]) -> Draft:
    edges.columns.pop("id", None)
    draft = of_tables(nodes, edges, labels, more | _take_y(nodes))
    if directed:
        return draft
    index = draft.graph.edge_index
    twice = draft.graph.with_edges(np.tile(np.arange(index.shape[1]), 2))
    return replace(draft, graph=replace(twice, edge_index=np.hstack([index, index[::-1]])))


def _take_y(nodes: Table) -> dict[str, Any]:
    """``y`` is the label, as in PyG, unless a single number ``x`` shows it to be a coordinate."""
    x, y = nodes.find("x"), nodes.find("y")
    if y is None or (x and not holds_lists(nodes.columns[x])):
        return {}
    column = nodes.columns.pop(y)
    if nodes.find("label"):
        nodes.warnings.append("nodes: label holds the labels, and y is ignored")
    elif pa.types.is_integer(column.type):
        return {"y": np.array(column.cast(pa.int64(), safe=False).fill_null(-1))}
    elif holds_lists(column):
        return {"y": column.to_pylist()}
    else:
        nodes.add([("label", column)])
    return {}
