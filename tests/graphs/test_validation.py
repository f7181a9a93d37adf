import contextlib
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regraft.errors import InvalidGraphError
from regraft.graphs.formats import from_json
from regraft.graphs.validation import KEYS
from tests.support import parse

X = [[1, 0], [0, 2], [3, 4]]
GOOD = {"x": X, "edge_index": [[0, 1], [1, 2]]}
CSR = {
    "x": None,
    "x_data": [1, 2, 3, 4],
    "x_indices": [0, 1, 0, 1],
    "x_indptr": [0, 1, 2, 4],
    "x_shape": [3, 2],
}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": None}, "x: the features are missing"),
        ({"x": []}, "x: the graph is empty"),
        ({"x": [[], [], []]}, "x: nodes have 0 features"),
        ({"x": [1, 2, 3]}, "x: expected the shape [nodes, features], not [3]"),
        ({"x": [[1, 0], [0], [3, 4]]}, "x: its rows differ in length"),
        ({"x": [[1, 0], [None, float("inf")], [3, 4]]}, "x[1][1] is inf"),
        ({"x": [[1, 0], [0, 2], [float("-inf"), 4]]}, "x[2][0] is -inf"),
        ({"x": [[1, 1e39], [0, 2], [3, 4]]}, "x[0][1] is 1e+39, too large for float32"),
        ({"x": [[1, 10**400], [0, 2], [3, 4]]}, "too large for float32"),
        ({"x": [[1, 0], ["2", 2], [3, 4]]}, "x[1][0] is '2', not a number"),
        ({"x": [[1, 0], [None, "2"], [3, 4]]}, "x[1][1] is '2', not a number"),
        ({"x": [[1, 0], [{}, 2], [3, 4]]}, "x[1][0] is an object, not a number"),
        ({"x": [[1, 1e39], [None, 2], [3, 4]]}, "x[0][1] is 1e+39, too large for float32"),
        ({"x": [[1, 0], ["2"], [3, 4]]}, "x: its rows differ in length"),
        ({**CSR, "x": X}, "x: the features are given twice"),
        ({**CSR, "x_shape": None}, "x_shape: missing"),
        ({**CSR, "x_shape": [10**9, 2]}, "x_indptr: expected a list of 1000000001"),
        ({**CSR, "x_shape": [3, 10**12]}, "x_shape: nodes have 1000000000000 features"),
        ({**CSR, "x_indptr": [0, 2, 1, 4]}, "x_indptr: must start at 0 and never decrease"),
        ({**CSR, "x_data": [1, 2, 3]}, "x_data: expected a list of 4"),
        ({**CSR, "x_indices": [0, 2, 0, 1]}, "x_indices[1] is 2, but columns run from 0 to 1"),
        ({**CSR, "x_indices": [0, 1, 1, 1], "x_data": [1, 2, 3e38, 3e38]}, "x_data: repeated"),
        ({"edge_index": None}, "edge_index: the edges are missing"),
        ({"edges": [[0, 1]]}, "edge_index: the edges are given twice"),
        ({"edge_index": [[0], [3]]}, "edge_index[1][0] is 3, but the graph has no such node"),
        ({"edge_index": [[-1], [0]]}, "edge_index[0][0] is -1, but the graph has no such node"),
        ({"edge_index": [[0.5], [1]]}, "edge_index[0][0] is 0.5, not a 64-bit integer"),
        ({"edge_index": [[0, 1], [1, 2], [0, 2]]}, "a list of pairs goes under edges"),
        ({"edge_index": None, "edges": [[0, 3]]}, "edges[0][1] is 3, but the graph has no such"),
        ({"edge_index": None, "edges": [[0, 1, 2]]}, "edges: expected [E, 2] pairs"),
        ({"edge_index": None, "edges": [[0, 1], [1]]}, "edges: its rows differ in length"),
        ({"edge_index": None, "edges": json.loads("[" * 40 + "]" * 40)}, "it has 40 dimensions"),
        ({"edge_index": [["a"], ["b"]]}, "ids go under edges"),
        ({"edge_weight": [1, -0.5]}, "edge_weight[1] is -0.5, but a weight cannot be negative"),
        ({"edge_weight": [1, float("nan")]}, "edge_weight[1] is NaN"),
        ({"edge_weight": [1]}, "edge_weight: expected a list of 2, one per edge"),
        ({"node_ids": [7, "7", 8]}, "node_ids: '7' appears more than once"),
        ({"node_ids": ["a", "b"]}, "node_ids: expected a list of 3"),
        ({"node_ids": ["a", 1.5, "c"]}, "node_ids[1] is 1.5, not a string or a 64-bit integer"),
        ({"node_ids": ["a", 2**70, "c"]}, "not a string or a 64-bit integer"),
        ({"node_ids": ["a", "\ud800", "c"]}, "hex escape at line 1"),
        ({"node_ids": ["", 5, "\0c"]}, "node_ids[2] is '\\x00c', not valid text"),
        ({"node_ids": ["a", "b" * 1025, "\0"]}, "longer than 1024 characters"),
        ({"node_ids": [1, True, 2]}, "node_ids[1] is True, not a string"),
        ({"node_ids": [8, 7, 8]}, "node_ids: '8' appears more than once"),
        ({"feature_names": ["a", "a"]}, "feature_names: 'a' appears more than once"),
        ({"y": [0, 1]}, "y: expected a list of 3"),
        ({"y": [0, -2, 1]}, "y[1] is -2, but class numbers run from 0"),
        ({"train_mask": [0, 2, 1]}, "train_mask[1] is 2, not true or false"),
        ({"edge_weights": [1, 1]}, "unknown key 'edge_weights'; did you mean edge_weight?"),
        ({"links": [[0, 1]]}, "unknown key 'links'"),
    ],
)
def test_a_fault_is_named_with_its_field_and_cause(change, message):
    with pytest.raises(InvalidGraphError) as caught:
        parse(**GOOD | change)
    assert message in str(caught.value)


def test_ids_are_names_and_not_row_numbers():
    graph = parse(x=X, node_ids=[4, 2, 6], edges=[[4, 6], [2, 6]])
    assert graph.edge_index.tolist() == [[0, 1], [2, 2]]


def test_a_number_and_its_text_are_one_node_and_ids_keep_their_type():
    graph = parse(x=X, node_ids=[7, "8", "é"], edges=[["7", 8], ["é", 7]])
    assert graph.edge_index.tolist() == [[0, 2], [1, 0]]
    assert graph.ids.tolist() == [7, "8", "é"]


def test_whole_floats_are_integer_ids():
    ids = parse(x=X, node_ids=[7.0, "a", 9], edges=[[7, 9.0]]).ids.tolist()
    assert json.dumps(ids) == '[7, "a", 9]'


def test_ids_with_leading_zeros_stay_distinct():
    graph = parse(x=X, node_ids=["007", "7", "07"], edges=[[7, "007"]])
    assert graph.edge_index.tolist() == [[1], [0]]


@pytest.mark.parametrize("edges", [{"edge_index": []}, {"edge_index": [[], []]}, {"edges": []}])
def test_an_empty_list_means_no_edges(edges):
    assert parse(x=X, **edges).edge_index.shape == (2, 0)


def test_csr_and_dense_features_make_the_same_graph():
    np.testing.assert_array_equal(parse(**GOOD | CSR).x, X)
    assert parse(**GOOD | CSR).digest() == parse(**GOOD).digest()


def test_mostly_empty_features_become_sparse_however_they_are_sent():
    assert parse(x=np.eye(20).tolist(), edge_index=[]).x.nnz == 20


def test_labels_that_are_not_needed_are_not_read():
    data = json.dumps(GOOD | {"y": ["nonsense"], "train_mask": 3}).encode()
    assert from_json(data, labels=False).y is None


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.just("k"), inner),
    max_leaves=8,
)


@pytest.mark.parametrize("key", KEYS)
@given(value=JSON_VALUES)
def test_any_value_gives_a_usable_graph_or_our_error(key, value):
    base = GOOD | (CSR if key.startswith("x_") else {})
    base |= {"edge_index": None} if key == "edges" else {}
    with contextlib.suppress(InvalidGraphError):
        graph = parse(**base | {key: value})
        assert np.isfinite(graph.x.sum(dtype=np.float64))
        assert ((graph.edge_index >= 0) & (graph.edge_index < graph.num_nodes)).all()
