"""Graphs whose nodes and edges carry attributes: NetworkX's own, and node-link JSON."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs.graph import FIELDS
from regraft.graphs.omissions import with_blanked_labels
from regraft.graphs.tables.assembly import of_tables
from regraft.graphs.tables.draft import Draft, Reading
from regraft.graphs.tables.roles import as_edges, as_nodes
from regraft.graphs.tables.table import Table, column_of, holds_lists
from regraft.graphs.vocabulary import folded, is_among
from regraft.layout import Layout


def of_networkx(network: Any, reading: Reading) -> Draft:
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
    # Its edges name its nodes, whatever a layout calls the columns of tables.
    unnamed = reading.layout.model_copy(update=dict.fromkeys(("id", "source", "target")))
    reading = reading._replace(vocabulary=replace(reading.vocabulary, layout=unnamed))
    return _draft(nodes, edges, reading, network.is_directed(), {"node_ids": names})


def of_node_link(document: Mapping[str, Any], reading: Reading) -> Draft:
    """Read here, since NetworkX would merge repeated nodes and make up those that are missing."""
    if len(keys := [key for key in ("links", "edges") if key in document]) != 1:
        raise InvalidGraphError(
            "a node-link graph lists its edges under links or under edges, and this one has "
            + ("both" if keys else "neither")
        )
    nodes, edges = (_listed(key, document[key]) for key in ("nodes", *keys))
    if document.get("multigraph"):
        edges.columns.pop("key", None)
    return _draft(nodes, edges, reading, document.get("directed") is not False, {})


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


def _draft(
    nodes: Table, edges: Table, reading: Reading, directed: bool, more: dict[str, Any]
) -> Draft:
    edges.columns.pop("id", None)
    more |= with_blanked_labels(_take_y(nodes, reading.layout), reading.layout.no_label)
    if "id" not in as_nodes(nodes, reading).roles and nodes.rows:
        nodes.require(reading.layout.id or "id")
    draft = of_tables([nodes], [as_edges(edges, reading)], reading, more)
    return replace(draft, both_ways=not directed)


def _take_y(nodes: Table, layout: Layout) -> dict[str, Any]:
    """``y`` is the label, as in PyG, unless a single number ``x`` shows it to be a coordinate."""
    x, y = nodes.find("x"), nodes.find("y")
    named = layout.condition.column if layout.condition else layout.label
    is_spoken_for = is_among("y", [named or "", *layout.ignore, *layout.keep])
    if y is None or is_spoken_for or (x and not holds_lists(nodes.columns[x])):
        return {}
    column = nodes.columns.pop(y)
    if named or nodes.find("label"):
        nodes.warnings.append(f"nodes: {named or 'label'} holds the labels, and y is ignored")
    elif pa.types.is_integer(column.type):
        return {"y": np.array(column.cast(pa.int64(), safe=False).fill_null(-1))}
    elif holds_lists(column):
        return {"y": column.to_pylist()}
    else:
        nodes.add([("label", column)])
    return {}
