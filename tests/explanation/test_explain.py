"""Explanations are checked against ``predict``, on graphs from which their inputs are removed."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import sparse
from torch import nn
from torch_geometric import nn as pyg

import regraft
from benchmarks.explanations import Trial, trials
from benchmarks.richer import generated
from regraft.api.model import Model
from regraft.corrections.features import Repair
from regraft.corrections.profiles import Profile
from regraft.errors import InvalidInputError, NotFoundError
from regraft.explanation import occlusion
from regraft.explanation.gradients import _terms
from regraft.explanation.schemas import EdgeEffect, FeatureEffect
from regraft.graphs.formats.objects import as_graph
from regraft.graphs.graph import Graph
from regraft.graphs.sets import chosen_graphs
from regraft.models.backbones import BACKBONES
from regraft.models.devices import CPU, seeded
from regraft.models.ensemble import Ensemble
from regraft.models.learners import TableLearners, WideLearners, is_wide, table_rows
from regraft.training import set_training
from regraft.training.bundle import Bundle
from tests.graph_sets.data import STREAM
from tests.nets import SOURCE, Net, as_data, trained
from tests.rich_nets import KINDS
from tests.support import CLASSES, FEATURES, NO_BOUNDS, correction_of, drifted, papers, steady

SMALL = steady(nodes=120)


@pytest.fixture(scope="module")
def model(bundle):
    return Model(bundle, CPU)


def removed(graph, one):
    """As a user would do it, from what the reply says. Nodes have no ids."""
    if isinstance(one, FeatureEffect):
        x = sparse.csr_array(graph.x).toarray()
        x[one.node, one.column] = one.baseline
        return replace(graph, x=x)
    ends = graph.edge_index
    if not isinstance(one, EdgeEffect):
        return graph.with_edges((ends != one.node).all(axis=0))
    fits = (sorted([one.source, one.target]) == np.sort(ends, axis=0).T).all(axis=1)
    if one.features:
        fits &= (graph.edge_attr == np.float32([*one.features.values()])).all(axis=1)
    return graph.with_edges(np.arange(graph.num_edges) != fits.argmax())


def assert_true_to_predict(model, graph, item, **options):
    found = model.explain(graph, item, top=3, **options)
    served = model.predict(graph, **options)
    label = served.labels[item]
    assert (found.label, found.domain) == (model.classes[label], served.domain)
    assert found.probability == pytest.approx(served.probabilities[item, label], abs=1e-6)
    listed = found.inputs() + found.neighbours * (found.unit == "node")
    exact = [one for one in listed if one.exact]
    assert len(exact) >= 3
    for one in exact:
        after = model.predict(removed(graph, one), domain=served.domain or "source")
        assert one.probability_without == pytest.approx(after.probabilities[item, label], abs=2e-4)
    return found


def strongest_own_feature(model, graph, node, baselines):
    """By trying every one."""
    served = model.predict(graph)
    x, label = sparse.csr_array(graph.x).toarray(), served.labels[node]

    def probability(column):
        changed = x.copy()
        changed[node, column] = baselines[column]
        found = model.predict(replace(graph, x=changed), domain=served.domain or "source")
        return found.probabilities[node, label]

    return min(np.flatnonzero(x[node] != baselines), key=probability)


def test_the_first_five_count_three_times_as_much_as_five_at_random(model):
    mean = Trial(*np.mean(trials(model, steady(nodes=600), count=4, draws=2), axis=0))
    assert mean.first > 0.2 and mean.first > 3 * max(abs(mean.nearby), abs(mean.own))


def test_on_a_large_graph_the_first_effects_are_exact_and_the_rest_say_that_they_are_not(
    model, monkeypatch
):
    graph = steady(nodes=1500)
    monkeypatch.setattr(occlusion, "_WORK_ON_THE_WHOLE", 12_000)
    found = assert_true_to_predict(model, graph, 7)
    assert found.has_estimates and found.basis.nodes < 600 and found.inputs()[0].exact
    assert found.basis.tried < found.basis.inputs
    served = model.predict(graph)
    for one in found.neighbours:
        after = model.predict(removed(graph, one)).probabilities[7, served.labels[7]]
        assert one.probability_without == pytest.approx(after, abs=0.08)
    drawn = [one.node for one in found.neighbourhood.nodes]
    assert drawn[0] == 7 and {one.node for one in found.features + found.neighbours} <= set(drawn)
    edges = set(map(tuple, graph.edge_index.T.tolist()))
    assert {(drawn[one], drawn[other]) for one, other in found.neighbourhood.links} <= edges


@pytest.mark.parametrize("backbone", BACKBONES)
def test_every_backbone_is_explained(bundle, backbone):
    """Untrained, and on directed graphs for every second one."""
    directed = list(BACKBONES).index(backbone) % 2 == 1
    shape = bundle.source.architecture.model_copy(
        update={"backbone": backbone, "directed": directed}
    )
    with seeded(0, CPU):
        weights = shape.new_backbone().weights()
    source = replace(bundle.source, architecture=shape, fitted_weights=weights)
    model = Model(Bundle(source, replace(bundle.version, weights=weights)), CPU)
    found = assert_true_to_predict(model, SMALL, int(np.bincount(SMALL.edge_index[1]).argmax()))
    assert found.edges and found.basis.tried < found.basis.inputs
    assert len(model.embed(SMALL).embeddings) == 120


@pytest.mark.parametrize("objective", ["graphmetro", "lore-cia-masked", "vivace"])
def test_the_networks_of_other_objectives_are_explained(objective):
    path = Path(__file__).parents[1] / "stored" / "bundles" / objective
    model = regraft.load(path.with_suffix(".regraft"), device="cpu")
    graph = as_graph(json.loads(path.with_suffix(".json").read_text())["graph"], labels=False)
    x = np.random.default_rng(0).normal(graph.x).astype(np.float32)
    assert_true_to_predict(model, replace(graph, x=x), 1)
    assert len(model.embed(graph).embeddings) == graph.num_items


def taught(bundle, graph, profiles=()):
    """A version whose learners, with random weights, outweigh its network."""
    torch.manual_seed(0)
    fitted, shape = bundle.source.fitted(CPU), bundle.source.architecture
    if is_wide(shape):
        learners = WideLearners(shape.width, CLASSES)
    else:
        rows = table_rows(fitted.prepare(graph), fitted.network)
        (learners := TableLearners(rows.shape[1], CLASSES, False)).suit(rows, rows, rows)
    for weight in learners.requires_grad_(False).parameters():
        weight.normal_(std=0.2)
    weights = np.r_[0.05, 0.05, np.full(len(learners.KINDS), 0.3)]
    version = replace(bundle.version, profiles=profiles, ensemble=Ensemble(learners, weights))
    return Model(replace(bundle, version=version), CPU)


def test_the_correction_and_the_learners_are_explained_and_not_the_bare_network(bundle, model):
    graph = drifted(nodes=120)
    repair = Repair(np.full(FEATURES, 0.3), np.linspace(0.5, 2, FEATURES), NO_BOUNDS)
    correction = correction_of(bundle.source, graph, (1, 0, -1), repair=repair, edge_trust=0.6)
    profile = Profile("june", correction.signature, 120, correction, restandardised=0.3)
    served = taught(bundle, graph, (profile,))
    found = assert_true_to_predict(served, graph, 3)
    assert found.domain == "june" and found.features != model.explain(graph, 3, top=3).features
    [first, *_] = (one for one in served.explain(graph, 3).features if one.node == 3)
    assert first.baseline == pytest.approx(graph.x[:, first.column].mean(), abs=1e-4)
    assert first.column == strongest_own_feature(served, graph, 3, graph.x.mean(axis=0))
    assert assert_true_to_predict(served, graph, 3, domain="source").domain is None

    vectors = served.embed(graph)
    assert vectors.domain == "june"
    assert not np.allclose(vectors.embeddings, served.embed(graph, domain="source").embeddings)


def test_gradients_follow_the_same_sum_as_the_served_answer(bundle):
    graph, fitted = replace(SMALL, predict_mask=np.arange(120) == 3), bundle.source.fitted(CPU)
    repair = Repair(np.full(FEATURES, 0.3), np.linspace(0.5, 2, FEATURES), NO_BOUNDS)
    correction = correction_of(bundle.source, drifted(), repair=repair, edge_trust=0.6)
    correction = replace(correction, rescoring=correction.rescoring.sharpened(1.7))
    profile = Profile("june", correction.signature, 120, correction, restandardised=0.3)
    scaled = fitted.scale(graph)
    logits = sum(
        term.weight * term.logits(fitted.tensors(term.repair.scaled(term.graph)))
        for term in _terms(fitted, profile, scaled)
    )
    served = fitted.answer_as(scaled, profile)
    assert logits.detach().log_softmax(dim=1).numpy() == pytest.approx(served, abs=1e-4)


def test_sparse_words_are_removed_by_leaving_them_out(monkeypatch):
    monkeypatch.setattr("regraft.training.fit.MOST_EPOCHS", 10)
    source, graph = (papers(seed).subgraph(np.arange(300)) for seed in (0, 1))
    fitted = regraft.fit(source, memory="kcenter", device="cpu")
    model = taught(Bundle.from_bytes(fitted.to_bytes()), graph)
    node = int(graph.degrees.argmax())
    found = assert_true_to_predict(model, graph, node)
    assert {one.baseline for one in found.features} == {0}
    [first, *_] = (one for one in model.explain(graph, node).features if one.node == node)
    assert first.column == strongest_own_feature(model, graph, node, np.zeros(400))


@pytest.fixture(scope="module")
def payments():
    source = generated.payments(300, 0)
    source.x[:300][source.y[:300] == 1, 0] = np.nan  # an age that is missing gives fraud away
    source = replace(source, class_names=("honest", "fraud"), edge_type=np.arange(1200) % 2)
    source = replace(source, edge_type_names=("card", "transfer"))
    return regraft.fit(source, multigraph=True, memory="kcenter", device="cpu"), source


def test_a_richer_graph_is_explained_in_its_own_terms(payments):
    model, graph = payments
    node = int(np.argmax(graph.y == 1))
    found = assert_true_to_predict(model, graph, node)
    first = found.inputs()[0]
    assert (found.label, first.node, first.name, first.value) == ("fraud", node, "age", None)

    found = model.explain(
        replace(graph, node_ids=np.char.add("n", np.arange(375).astype(str))), f"n{node}"
    )
    own = {"account": {"age", "balance"}, "merchant": {"chargebacks", "size"}}
    types = {one.node: one.type for one in found.neighbourhood.nodes}
    assert all(one.name in own[types[one.node]] for one in found.features)
    assert all((one.label is None) == (one.type == "merchant") for one in found.neighbours)
    for edge in found.edges:
        [at] = np.flatnonzero(graph.edge_attr[:, 0] == np.float32(edge.features["amount"]))
        assert [edge.source, edge.target] == [f"n{row}" for row in graph.edge_index[:, at]]
        assert (edge.type, edge.weight) == (graph.edge_type_names[at % 2], None)
    assert "not among those that are classified" in model.explain(graph, 374, top=1).warnings[-1]
    assert len(model.embed(graph).ids) == 375


def test_among_a_hubs_edges_the_one_with_an_odd_amount_is_found(payments):
    model, graph = payments
    node, count = int(np.argmax(graph.y == 0)), 150
    amounts = np.full((count, 1), 20, np.float32)
    amounts[77] = 50_000
    hub = replace(
        graph,
        edge_index=np.hstack([graph.edge_index, [[node] * count, 300 + np.arange(count) % 75]]),
        edge_attr=np.vstack([graph.edge_attr, amounts]),
        edge_type=np.r_[graph.edge_type, np.zeros(count, int)],
    )
    edges = model.explain(hub, node, top=3).edges
    assert {"amount": 50_000} in [edge.features for edge in edges]


class WithoutGradient(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = pyg.SAGEConv(FEATURES, CLASSES)

    def forward(self, x, edge_index):
        return self.conv(torch.from_numpy(x.numpy()), edge_index)


@pytest.mark.parametrize("build", [lambda: Net(8), WithoutGradient], ids=["net", "no gradient"])
def test_a_wrapped_module_is_explained(build):
    module = trained(build, epochs=10)
    model = regraft.wrap(module, SOURCE, arguments={"hidden": 8} if isinstance(module, Net) else {})
    graph = replace(SMALL, x=as_data(SMALL).x.numpy())
    found = assert_true_to_predict(model, graph, 5)
    assert found.edges and bool(found.warnings) == isinstance(module, WithoutGradient)
    if isinstance(module, Net):
        module.eval()(*(as_data(SMALL)[key] for key in ("x", "edge_index")))
        assert model.embed(graph).embeddings == pytest.approx(
            module.kept.detach().numpy(), abs=1e-4
        )


@pytest.mark.filterwarnings("ignore:the module is right on", "ignore:edge_attr is ignored")
@pytest.mark.parametrize("name", ["integers", "to_hetero"])
def test_a_module_that_reads_codes_or_types_is_given_only_what_it_can_read(name):
    model, data = KINDS[name].wrapped(KINDS[name].trained(epochs=5)), KINDS[name].graphs(1)
    graph, node = as_graph(data, labels=False), 100
    found = model.explain(data, graph.node_names[node], top=2)
    served, first = model.predict(data), found.features[0]
    x = sparse.csr_array(graph.x).toarray()
    x[graph.node_names == first.node, first.column] = first.baseline
    after = model.predict(replace(graph, x=x)).probabilities[node, served.labels[node]]
    assert first.probability_without == pytest.approx(after, abs=1e-4) and found.neighbours


def test_a_whole_graph_is_explained_by_its_own_nodes_and_edges(monkeypatch):
    monkeypatch.setattr(set_training, "MOST_EPOCHS", 2)
    monkeypatch.setattr(set_training, "_FEWEST_STEPS", 1)
    source = chosen_graphs(STREAM["source"], np.arange(60))
    model = regraft.fit(source, memory="kcenter", device="cpu")
    graphs = chosen_graphs(source, np.arange(4))
    found = assert_true_to_predict(model, graphs, 2)
    assert found.unit == "graph" and not found.has_estimates
    assert {one.node for one in found.neighbourhood.nodes} == set(np.flatnonzero(graphs.batch == 2))
    named = replace(graphs, graph_ids=np.array(list("abcd")))
    assert model.explain(named, "c", top=3).edges == found.edges
    assert model.embed(named).to_frame()["id"].tolist() == list("abcd")
    with pytest.raises(InvalidInputError, match="whole graphs, and there is no graph '9'"):
        model.explain(named, 9)


def test_the_class_is_that_of_the_decision_rule(payments):
    model, graph = payments
    model = regraft.load(model.to_bytes(), device="cpu")
    node = int(np.argsort(model.predict(graph).probabilities[:300, 1])[200])
    chance = float(model.predict(graph).probabilities[node, 1])
    model.decision = {"threshold": chance / 2}
    found = model.explain(graph, node, top=1)
    assert chance < 0.5 and (found.label, found.probability) == ("fraud", pytest.approx(chance))


def test_no_direct_neighbour_is_overlooked_on_a_small_graph(model):
    found, served = model.explain(SMALL, 5), model.predict(SMALL)
    listed = {one.node: one.probability_without for one in found.neighbours}
    ends, weakest = SMALL.edge_index, min(listed.values(), key=lambda p: abs(p - found.probability))
    for node in set(ends[:, (ends == 5).any(axis=0)].ravel()) - {5}:
        after = model.predict(SMALL.with_edges((ends != node).all(axis=0)))
        assert node in listed or after.probabilities[5, served.labels[5]] >= weakest


def test_a_lone_node_has_only_features_and_values_come_back_as_they_were_sent(model):
    graph = Graph(np.full((1, FEATURES), 0.1, np.float32), np.zeros((2, 0), int))
    with torch.inference_mode():
        found = model.explain(graph, np.int64(0))
    assert {one.value for one in found.features} == {0.1} and not found.has_estimates
    assert (found.edges, found.neighbours, found.neighbourhood.links) == ([], [], [])


def test_bad_questions_name_their_cause(model):
    with pytest.raises(InvalidInputError, match=r"no node '120'.* a number from 0 to 119"):
        model.explain(SMALL, 120)
    with pytest.raises(InvalidInputError, match="no node '0'; the ids start with 7, 8, 9"):
        model.explain(replace(SMALL, node_ids=np.arange(120) + 7), 0)
    with pytest.raises(InvalidInputError, match="top: "):
        model.explain(SMALL, 0, top=0)
    with pytest.raises(NotFoundError, match="june"):
        model.explain(SMALL, 0, domain="june")


def test_the_default_backbones_vectors_are_what_its_last_layer_reads(model, bundle):
    vectors, weights = model.embed(SMALL).embeddings, bundle.version.weights
    assert not np.allclose(vectors, model.embed(SMALL.without_edges()).embeddings, atol=0.01)
    logits = vectors @ weights["last.weight"].numpy() + weights["last.bias"].numpy()
    assert (logits.argmax(axis=1) == model.predict(SMALL).labels).mean() > 0.97
