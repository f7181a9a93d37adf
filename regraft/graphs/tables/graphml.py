"""GraphML, which NetworkX reads once a first pass has refused what it lets through, and GML."""

import io
import re
import warnings
from xml.etree import ElementTree
from xml.etree.ElementTree import ParseError
from xml.parsers import expat

import networkx as nx

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs.tables.draft import Draft, Reading
from regraft.graphs.tables.networks import of_networkx
from regraft.graphs.tables.table import MISSING

_FAULTS = (expat.ExpatError, ParseError, nx.NetworkXError, ValueError, LookupError, TypeError)
_NAMESPACE = "http://graphml.graphdrawing.org/xmlns"


def read_graphml(data: bytes, reading: Reading) -> Draft:
    try:
        is_nested = _check(data)
        with warnings.catch_warnings(action="ignore"):
            network = nx.read_graphml(io.BytesIO(_tidied(data, is_nested)), force_multigraph=True)
    except (*_FAULTS, AttributeError, RecursionError) as fault:
        raise InvalidGraphError(f"it is not valid GraphML: {fault!s:.200}") from None
    said = ["its groups are read as nodes beside their members, and not as edges"] * is_nested
    return of_networkx(network, reading).warning(*said)


def read_gml(data: bytes, reading: Reading) -> Draft:
    try:
        network = nx.parse_gml(data.decode("utf-8-sig"), label=None)
    except _FAULTS as fault:
        raise InvalidGraphError(f"it is not valid GML: {fault!s:.200}") from None
    return of_networkx(network, reading)


def _tidied(data: bytes, is_nested: bool) -> bytes:
    """NetworkX passes over nested graphs, and fails on a missing value among numbers."""
    root = ElementTree.fromstring(data)
    for top in root.findall("{*}graph"):
        for holder in top.findall(".//{*}graph/.."):
            holder.attrib.pop("yfiles.foldertype", None)
            for inner in holder.findall("{*}graph"):
                top.extend([*inner.findall("{*}node"), *inner.findall("{*}edge")])
                holder.remove(inner)
    is_missing = re.compile(MISSING).match
    values = (value for value in root.iterfind(".//{*}data") if not len(value))
    with_gaps = {value.get("key") for value in values if is_missing((value.text or "").strip())}
    for key in root.iterfind("{*}key"):
        if key.get("id") in with_gaps and "attr.type" in key.attrib:
            key.set("attr.type", "string")
    if not (is_nested or with_gaps):
        return data
    for element in root.iter():
        if not element.tag.startswith("{"):
            element.tag = f"{{{_NAMESPACE}}}{element.tag}"
    return ElementTree.tostring(root)


def _check(data: bytes) -> bool:
    """NetworkX expands entities, merges repeated nodes, adds missing ones and reads one graph.

    Returns whether any graph is nested in the file's one.
    """
    parser = expat.ParserCreate(namespace_separator=" ")
    graphs: list[tuple[int, int]] = []  # the depth and the line of each
    depth = 0
    nodes: set[str] = set()
    ends: dict[str, int] = {}  # the line where an edge first names each

    def fault(cause: str, line: int | None = None) -> InvalidGraphError:
        return InvalidGraphError(f"line {line or parser.CurrentLineNumber}: {cause}")

    def refuse_entity(*_: object) -> None:
        raise fault("it declares an XML entity, and GraphML has no use for one")

    def look_at(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        tag, line, depth = tag.removeprefix(f"{_NAMESPACE} "), parser.CurrentLineNumber, depth + 1
        if tag == "graph":
            graphs.append((depth, line))
        elif tag == "node":
            if "id" not in attributes:
                raise fault("the node has no id")
            if attributes["id"] in nodes:
                raise fault(f"the node {quoted(attributes['id'])} appears more than once")
            nodes.add(attributes["id"])
        elif tag == "edge":
            for end in ("source", "target"):
                ends.setdefault(attributes.get(end, ""), line)

    def leave(_: str) -> None:
        nonlocal depth
        depth -= 1

    parser.EndElementHandler = leave
    parser.EntityDeclHandler, parser.StartElementHandler = refuse_entity, look_at
    parser.Parse(data, True)
    if len(tops := [line for level, line in graphs if level == graphs[0][0]]) > 1:
        raise fault("a second graph starts here, and a file may hold only one", tops[1])
    for node, line in ends.items():
        if node not in nodes:
            raise fault(f"the edge names {quoted(node)}, which is not the id of a node", line)
    return len(graphs) > 1
