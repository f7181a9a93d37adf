"""Node types, and nodes that are not classified."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import torch
from scipy import sparse
from torch_geometric.data import HeteroData

import regraft
from benchmarks.richer.generated import payments
from regraft.errors import InvalidBundleError, InvalidGraphError, InvalidInputError
from regraft.graphs.formats.objects import as_graph
from regraft.graphs.graph import Graph
from regraft.graphs.sampling import local_sample
from tests.support import drifted, papers, steady

ACCOUNTS = 600


@pytest.fixture(scope="module")
def stored():
    return regraft.fit(payments(ACCOUNTS, 0)).to_bytes()


@pytest.fixture
def model(stored):
    return regraft.load(stored)


def with_onlookers(graph, count):
    """Unclassified nodes, first and far from every class, that no edge reaches."""
    x = sparse.vstack(
        [np.full((count, graph.num_features), 9, np.float32), sparse.csr_array(graph.x)]
    )
    mask = np.arange(count + graph.num_nodes) >= count
    y = np.r_[np.zeros(count, int), graph.y]
    return {"x": x, "edge_index": graph.edge_index + count, "predict_mask": mask, "y": y}


def test_accounts_are_classified_by_the_merchants_that_they_pay(model):
    graph = payments(ACCOUNTS, 1)
    found = model.predict(graph)
    assert len(found.labels) == len(found.ids) == graph.num_nodes
    alone = Graph(graph.x[:ACCOUNTS, :2], graph.edge_index[:, :0], y=graph.y[:ACCOUNTS])
    plain = regraft.fit(alone).predict(alone).labels
    assert (found.labels == graph.y)[:ACCOUNTS].mean() > (plain == alone.y).mean() + 0.05


def test_more_merchants_are_no_shift_but_other_merchants_are(model):
    graph = payments(ACCOUNTS, 1, merchants=3 * ACCOUNTS)
    assert not model.shift(graph).shifted
    report = model.shift(replace(graph, x=graph.x + np.float32([0, 0, 0, 3])))
    assert report.shifted
    assert report.kind_evidence.moved_features[0].name == "size"


def test_nodes_outside_the_mask_count_in_no_figure(bundle):
    graph = drifted(1)
    one, other = (regraft.load(bundle.to_bytes()) for _ in range(2))
    reports = one.adapt(graph), other.adapt(wider := with_onlookers(graph, 700))
    assert [report.decision for report in reports] == ["adapted"] * 2
    for name in ("w1", "p_value", "kinds"):
        assert getattr(reports[1].shift, name) == pytest.approx(
            getattr(reports[0].shift, name), abs=1e-4
        )
    estimates = [dict(report.shift.estimated_accuracy) for report in reports]
    assert estimates[1] == pytest.approx(estimates[0], abs=1e-4)
    assert (other.predict(wider).labels[700:] == one.predict(graph).labels).mean() > 0.97


@pytest.mark.parametrize("method", ["auto", "gcal", "gconda++", "tent"])
def test_each_method_adapts_and_its_version_is_stored(model, method, monkeypatch):
    monkeypatch.setattr("regraft.adaptation.methods.gconda._STEPS", 5)
    graph = payments(300, 1)
    assert model.adapt(graph, method=method, gate="off").decision == "adapted"
    copy = regraft.load(model.to_bytes())
    np.testing.assert_array_equal(copy.predict(graph).labels, model.predict(graph).labels)


@pytest.mark.parametrize(
    "options", [{"source_sample": False}, {"memory": "kcenter", "directed": True}]
)
def test_other_memories_and_directed_edges(options):
    model = regraft.load(regraft.fit(payments(300, 0), **options).to_bytes())
    report = model.evaluate(payments(300, 1), payments(300, 2), labels=0.5, gate="off")
    assert report.next > 0.72


def test_labels_are_asked_for_and_taken_only_of_classified_nodes(model):
    graph = payments(ACCOUNTS, 1).subgraph(np.arange(750)[::-1])
    model.adapt(graph)
    asked = model.request_labels(200)
    assert min(asked) >= 150
    measured = model.add_labels(graph.y[asked], ids=asked, sampling="requested").measured
    assert measured.labels == 200
    hits = (model.predict(graph).labels == graph.y)[150:].mean()
    assert model.add_labels(graph.y).measured.after == pytest.approx(hits)
    with pytest.raises(InvalidInputError, match=r"node_ids\[1\] is 3, which is not classified"):
        model.add_labels({200: 1, 3: 0})


def test_wide_learners_learn_under_a_mask():
    model = regraft.fit(with_onlookers(papers(0).subgraph(np.arange(600)), 20))
    model.adapt(later := with_onlookers(papers(1).subgraph(np.arange(600)), 30))
    assert model.add_labels(later["y"]).measured.labels == 600
    assert "600 late labels" in model.rerun().reason
    assert len(regraft.load(model.to_bytes()).predict(later).labels) == 630


def test_a_graph_with_nothing_to_classify_is_refused(model, bundle):
    with pytest.raises(InvalidGraphError, match="classifies 'account', and the graph has no such"):
        model.predict(payments(40, 1).subgraph(np.arange(40, 50)))
    with pytest.raises(InvalidGraphError, match="predict_mask: it marks no node"):
        regraft.load(bundle.to_bytes()).shift(
            replace(steady(nodes=30), predict_mask=np.zeros(30, bool))
        )


def hetero(order=("account", "merchant")):
    graph, data = payments(100, 1), HeteroData()
    parts = {"account": graph.x[:100, :2], "merchant": graph.x[100:, 2:]}
    for name in order:
        data[name].x = torch.tensor(parts[name])
    data["account"].y = torch.tensor(graph.y[:100])
    if "merchant" in order:
        pays = data["account", "pays", "merchant"]
        pays.edge_index = torch.tensor(graph.edge_index - [[0], [100]])
        pays.edge_attr = torch.tensor(graph.edge_attr)
    return data


def test_hetero_data_is_the_same_graph_with_its_types_in_any_order():
    graph, expected = as_graph(hetero(), labels=True), payments(100, 1)
    for name in ("x", "edge_index", "edge_attr", "y", "node_type"):
        np.testing.assert_array_equal(getattr(graph, name), getattr(expected, name))
    model = regraft.fit(hetero())
    usual, turned = model.predict(hetero()), model.predict(hetero(("merchant", "account")))
    assert (usual.ids[0], turned.ids[0]) == ("account:0", "merchant:0")
    np.testing.assert_allclose(turned.probabilities[25:], usual.probabilities[:100], atol=1e-5)
    assert len(model.predict(hetero(("account",))).labels) == 100


def test_an_edge_beyond_its_type_is_refused():
    (data := hetero())["account", "pays", "merchant"].edge_index[1, 0] = 25
    with pytest.raises(InvalidGraphError, match="there are 25 nodes of the type merchant"):
        as_graph(data, labels=False)


def test_every_array_of_a_stored_encoder_is_checked(stored):
    archive = zipfile.ZipFile(io.BytesIO(stored))
    arrays = safetensors.numpy.load(archive.read("encoder.safetensors"))
    for name, array in arrays.items():
        wrong = (
            np.full_like(array, np.nan)
            if not array.ndim
            else np.append(array, np.ones(99, array.dtype))
        )
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as damaged:
            for member in set(archive.namelist()) - {"encoder.safetensors"}:
                damaged.writestr(member, archive.read(member))
            damaged.writestr("encoder.safetensors", safetensors.numpy.save(arrays | {name: wrong}))
        with pytest.raises(InvalidBundleError, match="encoder"):
            regraft.load(buffer.getvalue())


def test_a_sample_holds_classified_nodes_however_many_neighbours_each_has():
    edges = np.array([np.repeat(np.arange(20), 100), 20 + np.arange(2000)])
    graph = Graph(np.ones((2020, 1), np.float32), edges, predict_mask=np.arange(2020) < 20)
    sample = local_sample(graph, 40, 1000, np.random.default_rng(0))
    assert (sample.num_items, sample.num_edges) == (10, 30)
