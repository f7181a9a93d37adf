from string import ascii_lowercase

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from torch_geometric.data import Data, HeteroData
from torch_geometric.datasets import KarateClub

from regraft.errors import InvalidGraphError
from regraft.graphs.formats.objects import as_graph, as_graphs, graph_name, is_pyg
from regraft.graphs.vocabulary import Vocabulary
from tests.nets import as_data
from tests.support import steady

X = [[1], [2], [3]]
FRAME, NO_EDGES = pd.DataFrame({"v": [1, 2, 3]}, index=[30, 10, 20]), pd.DataFrame()


def labelled(y, **more):
    return {"x": X, "edges": [], "y": y, **more}


def test_data_keeps_its_masks_and_its_edge_attributes():
    data = KarateClub()[0]
    data.edge_attr = torch.ones(data.num_edges, 2)
    graph = as_graph(data, labels=True)
    assert graph.train_mask.tolist() == data.train_mask.tolist()
    assert (graph.edge_attr.shape, graph.warnings) == ((data.num_edges, 2), ())


def test_the_weights_that_from_networkx_leaves_are_read_with_a_note():
    data = Data(x=torch.ones(3, 1), edge_index=torch.tensor([[0, 1], [1, 2]]))
    graph = as_graph(data.update({"weight": torch.tensor([2.0, 3])}), labels=False)
    assert (graph.edge_weight.tolist(), graph.warnings) == (
        [2, 3],
        ("'weight' is read as edge_weight",),
    )
    with pytest.raises(InvalidGraphError, match="did you mean edge_weight"):
        as_graph(data.update({"weight": torch.ones(3)}), labels=False)
    graph = as_graph(data.update({"edge_weight": torch.tensor([5.0, 6])}), labels=False)
    assert graph.edge_weight.tolist() == [5, 6] and "'weight' is ignored" in graph.warnings[0]


@pytest.mark.parametrize(
    "given",
    [
        {"x": np.ma.masked_equal(X, 2), "edges": []},
        {"x": [[1], [pd.NA], [3]], "edges": []},
        (FRAME.assign(v=[1, None, 3]), NO_EDGES),
        (FRAME.assign(v=[1, None, 3]).convert_dtypes(), NO_EDGES),
    ],
)
def test_every_librarys_own_gap_is_a_missing_value(given):
    np.testing.assert_array_equal(as_graph(given, labels=False).x, [[1], [np.nan], [3]])


def test_nothing_is_shared_with_the_caller():
    x, edge_index = torch.ones(2, 1), torch.tensor([[0], [1]])
    rows = sparse.csr_array(np.eye(9, dtype=np.float32))
    dense, thin = (as_graph({"x": m, "edge_index": edge_index}, labels=False) for m in (x, rows))
    x[:], edge_index[:], rows.data[:] = 5, 0, 5
    assert (dense.x.sum(), thin.x.sum(), dense.edge_index.tolist()) == (2, 9, [[0], [1]])


def test_a_frame_keeps_its_order_and_its_integer_ids():
    edges = pd.DataFrame({"Source": [10.0], "Target": ["30"]})
    graph = as_graph((FRAME, edges), labels=False)
    assert (graph.ids.tolist(), graph.edge_index.tolist()) == ([30, 10, 20], [[1], [0]])


def test_a_model_without_names_takes_columns_in_order_and_says_so():
    frame = FRAME.assign(a=0)
    graph = as_graph((frame, NO_EDGES), labels=False, vocabulary=Vocabulary(("0", "1")))
    assert graph.x[0].tolist() == [1, 0] and "taken in order" in graph.warnings[0]


def test_many_categories_make_sparse_features():
    frame = pd.DataFrame({"v": np.arange(52) + 0.5, "letter": list(ascii_lowercase) * 2})
    x = as_graph((frame, NO_EDGES), labels=False).x
    assert (
        x.toarray().tolist() == np.column_stack([frame["v"], np.tile(np.eye(26), (2, 1))]).tolist()
    )


def test_a_categorical_column_is_text_even_if_it_holds_numbers():
    graph = as_graph((FRAME.astype("category"), NO_EDGES), labels=False)
    assert (graph.feature_names, graph.x.tolist()) == (("v=1", "v=2", "v=3"), np.eye(3).tolist())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (HeteroData(), "no type of node in the HeteroData has features"),
        (
            [KarateClub()[0], KarateClub()[0].subgraph(torch.arange(3)).update({"z": 1})][::-1],
            "do not make one set",
        ),
        (FRAME["v"], "a Series is not a graph"),
        (Data(edge_index=torch.tensor([[0], [0]])), "x: the features are missing"),
        ((X, [[0, 1], [1, 2]]), r"adjacency: expected the shape \[3, 3\]"),
        ((X, -sparse.eye(3, k=1)), r"adjacency\[0\]\[1\] is -1"),
        ({"x": X, "adjacency": np.eye(3), "edges": []}, "edges: .* given in adjacency"),
        ({"x": X, "edges": [], "edge_weights": []}, "did you mean edge_weight"),
        ({"x": X, "edge_index": FRAME}, "a data frame of edges goes under edges"),
        ({"x": FRAME, "edges": [], "y": FRAME["v"].sort_index()}, "y: its index is not that of"),
        ((FRAME, pd.DataFrame({"src": [10], "dst": [20]})), "no column source, only 'src', 'dst'"),
        (labelled([0, 1, 2], class_names=["a", "b"]), r"y\[2\] is 2, but class_names has 2"),
        (labelled(["b", "a", "a"], class_names=["b", "a"]), "class_names: leave it out"),
        ({"nodes": FRAME, "x": X, "edges": []}, "x: leave it out"),
        ({"x": [sparse.eye(1)] * 2, "edges": []}, r"(?s)x\[0\] is .* not a number"),
        (labelled([0, 1, 1], class_names=["a", "a"]), "'a' appears more than once"),
    ],
)
def test_a_bad_object_is_refused_with_the_cause(given, message):
    with pytest.raises(InvalidGraphError, match=message):
        as_graph(given, labels=True)


@pytest.mark.parametrize(
    ("classes", "y", "matched"),
    [
        (("no", "yes"), [1, 0, -1], [1, 0, -1]),
        (("1", "2"), [2, 1, -1], [1, 0, -1]),
        (("True", "False"), ["FALSE", "true", None], [1, 0, -1]),
    ],
)
def test_y_is_matched_to_the_models_classes(classes, y, matched):
    assert as_graph(labelled(y), labels=True, vocabulary=Vocabulary(classes)).y.tolist() == matched


def test_sources_agree_on_their_classes_or_are_refused():
    graphs = as_graphs([labelled(["10", "2", "2"]), labelled([2, 5, -1])])
    assert [graph.y.tolist() for graph in graphs] == [[2, 0, 0], [0, 1, -1]]
    with pytest.raises(InvalidGraphError, match="others only number them"):
        as_graphs([labelled(["a", "b", "b"]), labelled([0, 1, 1])])
    with pytest.raises(InvalidGraphError, match="graph 2: y: expected a list of 3"):
        as_graphs([labelled([0, 1, 1]), labelled([0])])


def test_a_graph_is_named_by_its_stem_or_its_whole_folder(tmp_path, monkeypatch):
    (tmp_path / "2024.01").mkdir()
    monkeypatch.chdir(tmp_path / "2024.01")
    names = map(graph_name, [".", "../2024.01/", "2024.01.npz"])
    assert list(names) == ["2024.01"] * 3


def test_our_own_graph_is_not_pygs_whose_edges_listed_once_would_be_directed():
    assert is_pyg(as_data(steady(nodes=20))) and not is_pyg(steady(nodes=20))


def test_an_id_that_cannot_be_written_as_utf_8_is_refused():
    with pytest.raises(InvalidGraphError, match=r"node_ids\[1\] .* not valid text"):
        as_graph({"x": [[1], [2]], "edges": [], "node_ids": ["a", "\ud800"]}, labels=False)
