"""GraphML, which NetworkX reads once a first pass has refused what it would let through."""

import io
import warnings
from xml.etree.ElementTree import ParseError
from xml.parsers import expat

import networkx as nx

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs.tables.draft import Draft
from regraft.graphs.tables.networks import of_networkx

_FAULTS = (expat.ExpatError, ParseError, nx.NetworkXError, ValueError, LookupError, TypeError)


def read_graphml(data: bytes, labels: bool) -> Draft:
    try:
        _check(data)
        with warnings.catch_warnings(action="ignore"):
            network = nx.read_graphml(io.BytesIO(data), force_multigraph=True)
    except (*_FAULTS, AttributeError) as fault:
        raise InvalidGraphError(f"it is not valid GraphML: {fault!s:.200}") from None
    return of_networkx(network, labels)


def _check(data: bytes) -> None:
    """NetworkX expands entities, merges repeated nodes, adds missing ones and reads one graph."""
    parser = expat.ParserCreate(namespace_separator=" ")
    graphs: list[int] = []
    nodes: set[str] = set()
    ends: dict[str, int] = {}  # the line where an edge first names each

    def fault(cause: str, line: int | None = None) -> InvalidGraphError:
        return InvalidGraphError(f"line {line or parser.CurrentLineNumber}: {cause}")

    def refuse_entity(*_: object) -> None:
        raise fault("it declares an XML entity, and GraphML has no use for one")

    def look_at(tag: str, attributes: dict[str, str]) -> None:
        tag, line = (
            tag.removeprefix("http://graphml.graphdrawing.org/xmlns "),
            parser.CurrentLineNumber,
        )
        if tag == "graph":
            graphs.append(line)
        elif tag == "node":
            if "id" not in attributes:
                raise fault("the node has no id")
            if attributes["id"] in nodes:
                raise fault(f"the node {quoted(attributes['id'])} appears more than once")
            nodes.add(attributes["id"])
        elif tag == "edge":
            for end in ("source", "target"):
                ends.setdefault(attributes.get(end, ""), line)

    parser.EntityDeclHandler, parser.StartElementHandler = refuse_entity, look_at
    parser.Parse(data, True)
    if len(graphs) > 1:
        raise fault("a second graph starts here, and a file may hold only one", graphs[1])
    for node, line in ends.items():
        if node not in nodes:
            raise fault(f"the edge names {quoted(node)}, which is not the id of a node", line)
