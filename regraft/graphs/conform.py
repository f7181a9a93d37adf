"""Bringing a graph into the form that a given model reads."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs.edges import simplify_edges
from regraft.graphs.features import compact
from regraft.graphs.graph import FIELDS, Graph
from regraft.schemas import Classified


def conform(
    graph: Graph, features: int, feature_names: Sequence[str] | None, directed: bool
) -> Graph:
    """``graph`` with its columns in the model's order and its edges simplified."""
    return simplify_edges(match_columns(graph, features, feature_names), directed)


def for_task(graph: Graph, task: Classified) -> Graph:
    """A model of graphs takes one without ``batch`` as a set of one."""
    if (graph.batch is None) == (task == "nodes"):
        return graph
    if graph.y is not None and graph.num_nodes > (1 if graph.batch is None else graph.num_items):
        raise InvalidGraphError(f"y: it labels each {graph.unit}, but the model classifies {task}")
    if task == "graphs":
        return replace(graph, batch=np.zeros(graph.num_nodes, dtype=np.int64))
    warnings = (*graph.warnings, "batch is ignored: the model classifies nodes")
    of_set: dict[str, Any] = {name: None for name in FIELDS if FIELDS[name].per == "graph"}
    return replace(graph, batch=None, warnings=warnings, **of_set)


def match_columns(graph: Graph, features: int, feature_names: Sequence[str] | None) -> Graph:
    expected, given = tuple(feature_names or ()), graph.feature_names
    if expected and given and expected != given:
        order = np.array(_column_order(expected, given))
        graph = replace(graph, x=compact(graph.x[:, order]), **graph.entries("column", order))
    if graph.num_features != features:
        raise InvalidGraphError(
            f"x: nodes have {graph.num_features} features, but the model takes {features}"
        )
    return graph if given == (expected or None) else replace(graph, feature_names=expected or None)


def _column_order(expected: tuple[str, ...], given: tuple[str, ...]) -> list[int]:
    column = {name: at for at, name in enumerate(given)}
    for names, fault in (
        (set(expected) - set(given), "is missing"),
        (set(given) - set(expected), "is not a feature of the model"),
    ):
        if names:
            others = f" (and {len(names) - 1} more)" if len(names) > 1 else ""
            raise InvalidGraphError(f"feature_names: {quoted(min(names))} {fault}{others}")
    return [column[name] for name in expected]
