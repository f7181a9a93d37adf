from dataclasses import replace

import numpy as np
import pytest

from regraft.errors import InvalidGraphError
from regraft.graphs.conform import conform
from regraft.graphs.features import compact
from regraft.graphs.graph import disjoint_union
from tests.support import parse

X = [[1, 2], [3, 4], [5, 6]]


def conformed(directed=False, names=None, **fields):
    return conform(parse(**{"x": X, "edges": []} | fields), 2, names, directed)


@pytest.mark.parametrize(
    "fields",
    [
        {"edges": [[2, 1], [1, 0]]},
        {"edges": [[0, 1], [1, 0], [1, 2], [2, 1]]},
        {"edges": [[0, 1], [0, 1], [1, 2], [2, 2]]},
        {"edges": [[0, 1], [1, 2], [0, 2], [1, 1]], "edge_weight": [1, 1, 0, 9]},
    ],
    ids=["reversed", "both ways", "twice with a loop", "plain and zero weights"],
)
def test_every_listing_of_an_undirected_graph_is_the_same_graph(fields):
    assert conformed(**fields).digest() == conformed(edges=[[0, 1], [1, 2]]).digest()


def test_one_edge_cannot_have_two_weights():
    fields = {"node_ids": list("abc"), "edges": [["b", "c"], ["c", "b"]], "edge_weight": [1, 2]}
    with pytest.raises(InvalidGraphError, match="from node 'b' to node 'c' has two weights"):
        conformed(**fields)
    assert conformed(directed=True, **fields).edge_weight.tolist() == [1, 2]


def test_weights_follow_their_edges():
    graph = conformed(edges=[[2, 1], [1, 0], [0, 1]], edge_weight=[5, 3, 3])
    assert (graph.edge_index.T.tolist(), graph.edge_weight.tolist()) == ([[0, 1], [1, 2]], [3, 5])


def test_columns_are_matched_by_name():
    assert conformed(names=["a", "b"], feature_names=["b", "a"]).x[0].tolist() == [2, 1]
    with pytest.raises(InvalidGraphError, match="feature_names: 'a' is missing"):
        conformed(names=["a", "b"], feature_names=["b", "c"])
    with pytest.raises(InvalidGraphError, match="'c' is not a feature of the model"):
        conformed(names=["a", "b"], x=[[1, 2, 3]], feature_names=["a", "b", "c"])


def test_the_feature_count_must_match():
    with pytest.raises(InvalidGraphError, match="x: nodes have 1 features, but the model takes 2"):
        conformed(x=[[1]])


@pytest.mark.parametrize(
    "change",
    [{"x": [[1, 2], [3, 4], [5, 7]]}, {"edges": [[0, 2]]}, {"edge_weight": [2]}],
    ids=lambda change: next(iter(change)),
)
def test_the_digest_sees_all_but_labels(change):
    base = {"edges": [[0, 1]]}
    assert conformed(**base | change).digest() != conformed(**base).digest()
    assert conformed(**base, y=[0, 1, 0]).digest() == conformed(**base).digest()


@pytest.mark.parametrize("rows", [(9, 9), (9, 0), (0, 0), (1, 0)], ids=str)
def test_a_union_has_the_layout_that_its_values_would_get(rows):
    parts = [np.diag(np.arange(1.0, 10)) + (np.arange(9) < full)[:, None] for full in rows]
    parts.append(np.zeros((9, 9)) + all(rows))
    union = disjoint_union([parse(x=x.tolist(), edges=[]) for x in parts])
    expected = replace(union, x=compact(np.vstack(parts)))
    assert type(union.x) is type(expected.x) and union.digest() == expected.digest()


def test_union_and_subgraph_renumber_edges():
    one, other = conformed(edges=[[0, 1]]), conformed(edges=[[1, 2]], edge_weight=[4])
    union = disjoint_union([one, other])
    assert (union.edge_index.T.tolist(), union.edge_weight.tolist()) == ([[0, 1], [4, 5]], [1, 4])
    part = union.subgraph([5, 0, 4])
    assert (part.edge_index.T.tolist(), part.x[0].tolist()) == ([[2, 0]], [5, 6])
