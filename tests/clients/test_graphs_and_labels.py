from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from torch_geometric.data import Data

from regraft.errors import InvalidInputError
from regraft.graphs.formats.archives import ArrayArchive
from tests.support import npz, predicted, steady

GRAPH = steady(nodes=60)
ARRAYS = {"x": GRAPH.x, "edge_index": GRAPH.edge_index, "y": GRAPH.y}
IDS = [f"n{row}" for row in range(60)]
ANIMALS = ("cat", "dog", "émeu")


def named(bundle, **names):
    architecture = bundle.source.architecture.model_copy(update=names)
    return replace(bundle, source=replace(bundle.source, architecture=architecture))


def test_arrays_in_any_form_take_one_request_with_no_labels(client, wire, bundle, tmp_path):
    (path := tmp_path / "g.npz").write_bytes(npz(**ARRAYS, train_mask=GRAPH.y > 0))
    adjacency = sparse.coo_array((np.ones(GRAPH.num_edges), GRAPH.edge_index), (60, 60)) > 0
    data = Data(**{key: torch.tensor(array) for key, array in ARRAYS.items()})
    expected = np.exp(predicted(bundle.source, bundle.version, GRAPH))
    for count, given in enumerate((ARRAYS, path, str(path), data, (GRAPH.x, adjacency)), start=1):
        found = client.predict("m", given)
        np.testing.assert_allclose(found.probabilities, expected, atol=1e-5)
        assert np.array_equal(found.labels, expected.argmax(axis=1))
        assert found.ids.tolist() == list(range(60)) and len(wire.requests) == count
    client.shift("m", data)
    client.submit("m", "a", path)
    sent = {name for request in wire.requests for name in ArrayArchive(request.content).names}
    assert sent == {"x", "edge_index", "edge_weight"}


def test_ids_come_back_as_given_and_what_was_left_out_is_told(client):
    ids = [7, "007", "é", 2**60]
    given = {"x": GRAPH.x[:4], "node_ids": ids, "edges": [[7, "é"]], "edge_attr": [[1]]}
    found = client.predict("m", given)
    assert found.ids.tolist() == found.to_frame()["id"].tolist() == ids
    for report in (found, client.shift("m", given), client.submit("m", "a", given)):
        assert "edge_attr is ignored" in report.warnings[0]


def test_tables_are_read_by_the_models_own_columns(client, bundle):
    numbers = [f"f{column}" for column in range(14)]
    columns = {
        "feature_names": (*numbers, "land=de", "land=fr"),
        "categories": {"land": ("de", "fr")},
    }
    client.upload("z", named(bundle, **columns))
    network = nx.Graph([((0, 0), (0, 1))])
    for node, row in zip(network, GRAPH.x.tolist(), strict=False):
        network.nodes[node].update(zip(numbers, row, strict=False), land="fr", label="cat")
    nodes = pd.DataFrame(network.nodes.values()).iloc[:, ::-1].assign(id=["a", "b"])
    edges = pd.DataFrame({"source": ["a"], "target": ["b"]})
    plain = {"x": np.c_[GRAPH.x[:2, :14], [0, 0], [1, 1]], "edge_index": [[0], [1]]}
    expected = client.predict("z", plain).probabilities
    for given in (network, (nodes, edges), {"nodes": nodes, "edges": edges}):
        assert np.array_equal(client.predict("z", given).probabilities, expected)
    client.submit("z", "a", network)
    assert client.add_labels("z", "a", {(0, 1): 2}).nodes == 2


@pytest.fixture
def label(client, bundle, work):
    """Makes a model with those classes and a finished domain. Returns what labels it."""

    def prepare(classes):
        client.upload("z", named(bundle, classes=classes))
        client.submit("z", "a", ARRAYS | {"node_ids": IDS}, method="none")
        work()
        return lambda *labels, **more: client.add_labels("z", "a", *labels, **more).measured

    return prepare


def test_labels_in_any_form_measure_the_same(client, label, tmp_path):
    add, rows = label(ANIMALS), np.arange(59, 19, -1)
    names = np.array(ANIMALS)[GRAPH.y[rows]]
    series = pd.Series(names, np.array(IDS)[rows])
    with_gaps = pd.Series(GRAPH.y[rows], series.index).reindex(IDS)
    audit = series.str.upper().reindex(IDS).rename_axis("ID").to_frame("Label").assign(by="me")
    audit.loc[IDS[::2], "Label"] = audit["Label"].str.title()
    audit.to_csv(tmp_path / "audit.csv", sep=";", encoding="utf-8-sig")
    audit.to_parquet(tmp_path / "audit.parquet")
    expected = (client.predict("z", GRAPH).labels == GRAPH.y)[rows].mean()
    for given, more in (
        (series, {}),
        (audit, {}),
        (tmp_path / "audit.csv", {}),
        (str(tmp_path / "audit.parquet"), {}),
        (series.astype("category"), {}),
        (series.str.upper().astype("string").reindex(IDS), {}),
        (series.reset_index(drop=True), {"ids": series.index}),
        (dict(zip(series.index.to_numpy(str), GRAPH.y[rows], strict=True)), {}),
        (dict(zip(series.index, names, strict=True)), {}),
        (with_gaps, {}),
        (with_gaps.to_numpy(), {}),
        (torch.tensor(with_gaps.fillna(-1).to_numpy(int))[:, None], {}),
    ):
        measured = add(given, **more)
        assert (measured.labels, measured.after) == (40, pytest.approx(expected))
        assert add([None] * 60) is None


@pytest.mark.parametrize("classes", [("1", "2", "3"), ("-1", "0", "1")])
def test_where_classes_are_named_by_numbers_a_number_is_a_name(client, label, classes):
    add = label(classes)
    measured = add([int(classes[position]) for position in client.predict("z", GRAPH).labels])
    assert (measured.labels, measured.after) == (60, 1)
    assert add({"n0": None}).labels == 59


def test_class_shares_by_name_are_sent_in_the_models_order(client, bundle):
    client.upload("z", named(bundle, classes=ANIMALS))
    shares = pd.Series(["émeu", "cat", "émeu", "émeu"]).value_counts(normalize=True)
    assert client.submit("z", "a", ARRAYS, class_mix=shares).settings.class_mix == "0.25,0.0,0.75"
    with pytest.raises(InvalidInputError, match="domain name: expected a string, not 202601"):
        client.submit("z", 202601, ARRAYS)


def test_bad_labels_are_refused_by_place_and_change_nothing(client, label):
    add = label(ANIMALS)
    for given, cause in (
        ({"n0": "cat", "n1": "cow"}, r"labels\[1\] is 'cow', but the model's classes are 'cat', "),
        ({"n0": "1"}, r"labels\[0\] is '1'"),
        ({"n0": 3}, "or 0 to 2 by number"),
        ({"n0": 0.5}, r"labels\[0\] is 0.5"),
        ({"n0": [1]}, "a flat list"),
        ({"n0": object()}, "cannot be sent"),
        ({"x": 0}, "'x', but the graph has no such node"),
        (np.zeros((60, 2)), "a list or one column"),
        (pd.DataFrame({"id": IDS, "label": "cow"}), "index 0, column 'label': 'cow' is not one of"),
        (pd.DataFrame({"id": "n0", "label": ANIMALS}), "is also the id of index 0"),
        (pd.DataFrame({"label": ANIMALS}), "it has no column id"),
        (pd.Series(GRAPH.y), "may only number its rows"),
        (pd.Series(GRAPH.y)[GRAPH.y > 0], "may only number its rows"),
        ("cat", "not a file ending in .csv"),
    ):
        with pytest.raises(InvalidInputError, match=cause):
            add(given)
    assert client.domain("z", "a").measured is None
