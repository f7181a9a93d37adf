"""Edge features, edge types, weights and repeated edges."""

from dataclasses import replace

import numpy as np
import pytest

import regraft
from benchmarks.richer import generated
from regraft.errors import InvalidGraphError
from regraft.graphs.graph import Graph
from regraft.models.backbones import BACKBONES
from regraft.models.encoding.edge_columns import EdgeColumns
from regraft.schemas import Inputs
from regraft.training.bundle import Bundle
from tests.support import steady

NODES = 600
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def hits(model, graph):
    return (model.predict(graph).labels == graph.y).mean()


def same_answers(model, one, other):
    return np.allclose(
        model.predict(one).probabilities, model.predict(other).probabilities, atol=1e-5
    )


def bare(graph):
    return Graph(graph.x, graph.edge_index, y=graph.y)


@pytest.fixture(scope="module")
def by_features():
    return regraft.load(regraft.fit(generated.edge_features(NODES, 0)).to_bytes())


@pytest.fixture(scope="module")
def by_types():
    return regraft.load(regraft.fit(generated.edge_types(NODES, 0)).to_bytes())


@pytest.mark.parametrize("backbone", BACKBONES)
def test_every_backbone_finds_a_class_that_shows_only_in_edge_features(backbone):
    model = regraft.fit(generated.edge_features(300, 0), backbone=backbone)
    assert hits(model, generated.edge_features(NODES, 1)) > 0.6  # where chance is a third


def test_a_class_that_shows_only_in_edge_types_is_found(by_types):
    assert hits(by_types, generated.edge_types(NODES, 1)) > 0.85


@pytest.mark.parametrize(
    "make", [generated.typed_messages, generated.related_classes, generated.heavy_edges]
)
def test_an_edge_says_what_to_make_of_the_neighbour(make):
    source, later = make(NODES, 0), make(NODES, 1)
    assert hits(regraft.fit(source), later) > hits(regraft.fit(bare(source)), bare(later)) + 0.15


def test_weights_are_used_where_only_they_tell_which_edges_follow_the_classes():
    def weighted(seed):
        graph = generated.typed_messages(NODES, seed)
        return replace(graph, edge_type=None, edge_weight=np.float32([0.1, 5])[graph.edge_type])

    source, later = weighted(0), weighted(1)
    assert hits(regraft.fit(source), later) > hits(regraft.fit(bare(source)), bare(later)) + 0.1


@pytest.mark.parametrize("objective", ["graphmetro-shared", "lore-cia-masked"])
def test_other_objectives_take_typed_and_repeated_edges_and_a_mask(objective, monkeypatch):
    monkeypatch.setattr("regraft.training.fit.MOST_EPOCHS", 20)
    model = regraft.fit(generated.payments(200, 0), objective=objective, multigraph=True)
    report = regraft.load(model.to_bytes()).evaluate(generated.payments(200, 1), method="none")
    assert report.frozen > 0.6


def test_bonds_count_in_a_model_of_whole_graphs():
    def chains(seed):
        y = np.random.default_rng(seed).integers(2, size=80)
        starts = (3 * np.arange(80)[:, None] + [0, 1]).ravel()
        bonds = np.column_stack([y, np.zeros(80)]).reshape(-1, 1)
        given = {"x": np.ones((240, 1)), "edge_index": [starts, starts + 1], "edge_attr": bonds}
        return given | {"batch": np.arange(240) // 3, "y": y}

    model = regraft.fit(chains(0))
    assert (model.predict(later := chains(1)).labels == later["y"]).all()


def test_columns_and_types_are_matched_by_name(by_features, by_types):
    graph = generated.edge_features(100, 1)
    turned = {
        "edge_attr": graph.edge_attr[:, ::-1],
        "edge_feature_names": graph.edge_feature_names[::-1],
    }
    assert same_answers(by_features, graph, replace(graph, **turned))
    graph = generated.edge_types(100, 1)
    turned = {"edge_type": 2 - graph.edge_type, "edge_type_names": graph.edge_type_names[::-1]}
    assert same_answers(by_types, graph, replace(graph, **turned))
    assert not same_answers(by_types, graph, replace(graph, edge_type=2 - graph.edge_type))


def test_the_wrong_number_of_edge_features_is_refused(by_features):
    graph = generated.edge_features(100, 1)
    with pytest.raises(InvalidGraphError, match="edges have 2 features, but the model takes 4"):
        by_features.predict(
            replace(graph, edge_attr=graph.edge_attr[:, :2], edge_feature_names=None)
        )


def test_listing_each_edge_both_ways_changes_nothing(by_features):
    graph = generated.edge_features(100, 1)
    twice = graph.with_edges(np.tile(np.arange(graph.num_edges), 2))
    both = replace(twice, edge_index=np.hstack([graph.edge_index[::-1], graph.edge_index]))
    assert same_answers(by_features, graph, both)


@pytest.mark.parametrize("backbone", ["gcn", "gat"])
def test_in_a_multigraph_a_repeat_counts_as_its_weight_would(backbone):
    model, graph = (
        regraft.fit(steady(nodes=200), multigraph=True, backbone=backbone),
        steady(1, nodes=50),
    )
    graph = model._read(graph)
    repeated = graph.with_edges(np.r_[np.arange(graph.num_edges), np.arange(20)])
    heavy = replace(graph, edge_weight=np.float32(1 + (np.arange(graph.num_edges) < 20)))
    assert same_answers(model, repeated, heavy)
    assert not same_answers(model, repeated, graph)


def test_a_graph_without_them_is_answered_with_a_warning_and_is_a_shift(by_features, by_types):
    graph = bare(generated.edge_features(NODES, 1))
    for model, field in ((by_features, "edge_attr"), (by_types, "edge_type")):
        [warning] = model.predict(graph).warnings
        assert warning.startswith(f"{field} is missing")
        assert model.shift(graph).shifted
    assert not by_features.predict(graph.without_edges()).warnings


def test_a_plain_model_ignores_them_even_if_they_cannot_be_read(bundle, by_features):
    model, graph = regraft.load(bundle.to_bytes()), steady(1, nodes=50)
    given = {"x": graph.x, "edge_index": graph.edge_index}
    more = {"edge_attr": np.ones((3, 2)), "node_type": np.arange(50) % 2, "time": np.arange(50)}
    assert same_answers(model, given, given | more)
    assert {
        warning.split(" is ignored")[0] for warning in model.predict(given | more).warnings
    } == {*more}
    with pytest.raises(InvalidGraphError, match=r"edge_attr: expected \d+ rows"):
        by_features.predict(given | more | {"x": graph.x[:, :8]})


def test_drift_in_an_edge_column_is_named(by_features):
    graph = generated.edge_features(NODES, 1)
    assert not by_features.shift(graph).shifted
    report = by_features.shift(replace(graph, edge_attr=graph.edge_attr + np.float32([0, 2, 0, 0])))
    assert report.shifted
    assert report.kind_evidence.moved_features[0].name.startswith("fee (")


def test_a_sample_that_lost_its_edges_is_a_shift_only_if_its_own_columns_moved(by_features):
    sample = generated.edge_features(NODES, 1).subgraph(np.arange(NODES // 5))
    report = by_features.shift(sample)
    assert not report.shifted and report.p_value > 0.01
    assert any("lost too many edges" in warning for warning in report.warnings)
    assert by_features.shift(replace(sample, x=sample.x + 2)).shifted


def test_an_unknown_type_is_named_and_is_a_shift(by_types):
    graph = replace(generated.edge_types(NODES, 1), edge_type_names=("pays", "calls", "likes"))
    report = by_types.shift(graph)
    assert report.shifted
    assert "edge_type: the model never saw 'likes', which counts as none" in report.warnings


def test_drift_in_edge_features_is_corrected(by_features):
    model, graph = regraft.load(by_features.to_bytes()), generated.edge_features(1500, 1)
    graph = replace(graph, edge_attr=graph.edge_attr + np.float32([1.5, 0, 0, 0]))
    before = hits(model, graph)
    assert model.adapt(graph).decision == "adapted"
    assert hits(regraft.load(model.to_bytes()), graph) > before + 0.15


def test_summaries_and_channels_are_as_worked_out_by_hand():
    """The values 1, 2 and 3 have the median 2 and the mean deviation 2/3."""
    edges, inputs = np.array([[0, 1, 1], [2, 2, 0]]), Inputs(edge_features=1, edge_types=("a", "b"))
    values, types = np.float32([[1], [3], [2]]), np.array([0, 0, 1])
    graph = Graph(np.ones((3, 1), np.float32), edges, edge_attr=values, edge_type=types)
    learnt, far = EdgeColumns.learn(graph, np.full(3, -1), inputs), np.arcsinh(1.5)
    columns = learnt.summaries(graph, inputs, directed=True)
    np.testing.assert_allclose(columns["number of edges in of type a"], np.log([1, 1, 3]))
    np.testing.assert_allclose(columns["edge_attr[0] (mean of edges out)"], [-far, far / 2, 0])
    np.testing.assert_allclose(columns["edge_attr[0] (least of edges in)"], [0, 0, -far])
    heard = learnt.channels(graph, directed=True).toarray().reshape(3, 3, 6)  # by, from, channel
    np.testing.assert_allclose(heard[2, :, :3], [[0.5, 0, -far / 2], [0.5, 0, far / 2], [0, 0, 0]])
    np.testing.assert_allclose(heard[1, :, 3:], [[0, 1, 0], [0, 0, 0], [1, 0, far / 2]])


def test_many_edge_columns_pass_few_messages():
    graph = generated.edge_features(200, 0)
    wide = np.random.default_rng(0).normal(size=(4, 40)).astype(np.float32)
    graph = replace(graph, edge_attr=graph.edge_attr @ wide, edge_feature_names=None)
    model = regraft.fit(graph)
    assert Bundle.from_bytes(model.to_bytes()).source.architecture.channels == 17
    assert hits(model, graph) > 0.85


def test_the_sources_sample_keeps_the_summaries_of_edges_that_it_loses(monkeypatch):
    monkeypatch.setattr("regraft.training.assembly.SAMPLE_NODES", 100)
    source = Bundle.from_bytes(regraft.fit(generated.edge_features(NODES, 0)).to_bytes()).source
    sample, shape = source.sample.graph, source.architecture
    counts = np.expm1(sample.x[:, shape.features + shape.derived.index("number of edges")])
    assert counts.mean() > 0.9 * generated.DEGREE > 2 * sample.degrees.mean()


def test_an_ignored_field_is_ignored_in_a_conformed_graph_too():
    graph = generated.edge_features(100, 0)
    weighted = replace(graph, edge_weight=np.full(graph.num_edges, 3, np.float32))
    model = regraft.fit(weighted, layout={"ignore": ["edge_weight"]})
    assert (
        Bundle.from_bytes(model.to_bytes()).source.architecture.conform(weighted).edge_weight
        is None
    )
