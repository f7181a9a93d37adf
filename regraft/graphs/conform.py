"""Bringing a graph into the form that a given model reads."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from regraft.errors import InvalidGraphError
from regraft.graphs.edges import as_listed, simplify_edges
from regraft.graphs.features import compact
from regraft.graphs.graph import FIELDS, Graph
from regraft.graphs.inputs import lacks_a_type, match_inputs, with_absent
from regraft.graphs.vocabulary import column_order
from regraft.schemas import PLAIN, Classified, Inputs


def conform(
    graph: Graph,
    features: int,
    feature_names: Sequence[str] | None,
    directed: bool,
    inputs: Inputs = PLAIN,
) -> Graph:
    """``graph`` with its columns in the model's order and its edges simplified."""
    return canonical_edges(matched(graph, features, feature_names, inputs), directed, inputs)


def canonical_edges(graph: Graph, directed: bool, inputs: Inputs) -> Graph:
    if inputs.as_listed:
        return as_listed(graph, directed, inputs.implied_loops)
    return simplify_edges(graph, directed, inputs.multigraph)


def matched(
    graph: Graph, features: int, feature_names: Sequence[str] | None, inputs: Inputs
) -> Graph:
    """All of ``conform`` but for the edges' order."""
    graph, given = match_inputs(graph, inputs), graph.feature_names
    is_partial = inputs.missing and given and feature_names and len(given) < len(feature_names)
    if is_partial and lacks_a_type(graph.node_type, graph.node_type_names, inputs.node_types):
        x, names = with_absent(graph.x, given or (), feature_names or ())
        graph = replace(graph, x=x, feature_names=names)
    return match_columns(graph, features, feature_names)


def for_task(graph: Graph, task: Classified) -> Graph:
    """A model of graphs takes one without ``batch`` as a set of one."""
    if (graph.batch is None) == (task == "nodes"):
        return graph
    if graph.y is not None and graph.num_nodes > (1 if graph.batch is None else graph.num_items):
        raise InvalidGraphError(f"y: it labels each {graph.unit}, but the model classifies {task}")
    if task == "graphs":
        return replace(graph, batch=np.zeros(graph.num_nodes, dtype=np.int64), predict_mask=None)
    warnings = (*graph.warnings, "batch is ignored: the model classifies nodes")
    of_set: dict[str, Any] = {name: None for name in FIELDS if FIELDS[name].per == "graph"}
    return replace(graph, batch=None, warnings=warnings, **of_set)


def match_columns(graph: Graph, features: int, feature_names: Sequence[str] | None) -> Graph:
    expected, given = tuple(feature_names or ()), graph.feature_names
    if expected and given and expected != given:
        order = np.array(column_order("feature_names", expected, given))
        graph = replace(graph, x=compact(graph.x[:, order]), **graph.entries("column", order))
    if graph.num_features != features:
        raise InvalidGraphError(
            f"x: nodes have {graph.num_features} features, but the model takes {features}"
        )
    return graph if given == (expected or None) else replace(graph, feature_names=expected or None)
