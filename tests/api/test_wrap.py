import copy
import functools
import io
import json
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.utils import add_self_loops

import regraft
from regraft.errors import InvalidInputError, NumericalError
from tests.nets import SOURCE, Net, as_data, own_answers, trained
from tests.stored.models import FOLDER
from tests.support import drifted

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning:tests.api.test_wrap",
    "ignore:the module is right on",  # most of these are hardly trained
)

DOMAIN = as_data(drifted())
SIZES = (16, 12, 2, 3)
STOCK = {
    "gcn": lambda: pyg.GCN(*SIZES, dropout=0.5),
    "sage": lambda: pyg.GraphSAGE(*SIZES),
    "gat": lambda: pyg.GAT(*SIZES, heads=2),
    "gin": lambda: pyg.GIN(*SIZES, norm="batch_norm"),
    "edge": lambda: pyg.EdgeCNN(*SIZES),
    "gcn, lazy and cached": lambda: pyg.GCN(-1, 8, 3, 3, cached=True, improved=True, bias=False),
    "gcn, jumping": lambda: pyg.GCN(*SIZES, jk="lstm", norm="graph_norm", act="prelu"),
    "sage, by max": lambda: pyg.GraphSAGE(*SIZES, aggr="max", project=True, act=torch.tanh),
    "sage, headless": lambda: pyg.GraphSAGE(16, 3, 2, norm="layer_norm", act_first=True),
    "gat, second": lambda: pyg.GAT(*SIZES, heads=3, v2=True, jk="cat", act=nn.LeakyReLU(0.3)),
    "gat, headless": lambda: pyg.GAT(16, 3, 1, heads=3, add_self_loops=False, act=None),
    "gin, with eps": lambda: pyg.GIN(*SIZES, train_eps=True, eps=0.5, act="gelu"),
}


@functools.cache
def net():
    return trained(lambda: Net(12))


def wrapped(**settings):
    return regraft.wrap(net(), SOURCE, arguments={"hidden": 12}, **settings)


def assert_same(model, module, data, **more):
    np.testing.assert_allclose(
        model.predict(data).probabilities, own_answers(module, data, **more), atol=2e-5
    )


def changed(data, **attributes):
    return data.clone().update(attributes)


@pytest.mark.parametrize("name", STOCK)
def test_a_stock_model_gives_its_own_answers_after_saving_and_loading(name):
    module = trained(STOCK[name], epochs=3)
    model = regraft.load(regraft.wrap(module, SOURCE).to_bytes())
    for layer in module.convs:
        layer._cached_edge_index = None
    assert_same(model, module, DOMAIN)


def test_a_custom_class_gives_its_own_answers_even_far_outside_the_source():
    far = changed(DOMAIN, x=DOMAIN.x * 1000)
    model = regraft.load(wrapped().to_bytes())
    assert_same(model, net(), DOMAIN)
    np.testing.assert_array_equal(model.predict(far).labels, own_answers(net(), far).argmax(1))


def test_wrapping_and_adapting_leave_the_module_as_it_was():
    module = trained(lambda: Net(12), epochs=2)
    module.norm.eval()
    before, random = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    regraft.wrap(module, SOURCE, arguments={"hidden": 12}).adapt(DOMAIN, method="tent", gate="off")
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    assert module.training and not module.norm.training and not module.last._forward_hooks
    assert torch.equal(random, torch.get_rng_state())


def test_a_layer_that_caches_its_edges_does_not_keep_the_first_graphs():
    module = trained(lambda: Net(12, cached=True), epochs=2)
    model = regraft.wrap(module, SOURCE, arguments={"hidden": 12, "cached": True})
    module.first._cached_edge_index = None
    assert_same(model, module, DOMAIN)


def test_sparse_features_reach_the_module_exactly():
    def thinned(data):
        return changed(data, x=data.x * (data.x > 4))

    model = regraft.wrap(net(), thinned(SOURCE), arguments={"hidden": 12})
    assert_same(model, net(), thinned(DOMAIN))
    assert model.adapt(thinned(DOMAIN), gate="off").decision == "adapted"


@pytest.mark.parametrize(
    "edges",
    [lambda e: e[:, e[0] < e[1]], lambda e: add_self_loops(e, num_nodes=int(e.max()) + 1)[0]],
    ids=["one way", "with self-loops"],
)
def test_edges_reach_the_module_as_the_source_lists_them(edges):
    module = trained(STOCK["sage"], epochs=2)
    source, domain = (changed(d, edge_index=edges(d.edge_index)) for d in (SOURCE, DOMAIN))
    assert_same(regraft.wrap(module, source), module, domain)
    with pytest.warns(UserWarning, match="batch is ignored"):
        assert_same(regraft.wrap(module, [source]), module, domain)  # as a dataset of one graph


def with_more_edges(data):
    """Repeats in both directions and in just one, and self-loops, one of them twice."""
    edges, loops = data.edge_index, torch.tensor([0, 1, 2, 2]).expand(2, -1)
    more = [edges, edges[:, :200], edges[:, :100].flip(0), loops]
    return changed(data, edge_index=torch.cat(more, dim=1))


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("name", ["gin", "gcn"])
def test_a_later_graphs_repeated_edges_and_self_loops_reach_the_module(name, directed):
    module, later = trained(STOCK[name], epochs=2), with_more_edges(DOMAIN)
    model = regraft.load(regraft.wrap(module, SOURCE, directed=directed).to_bytes())
    assert np.abs(own_answers(module, later) - own_answers(module, DOMAIN)).max() > 0.01
    assert_same(model, module, later)


def test_weights_of_zero_and_weights_that_differ_by_direction_reach_the_module():
    module, later = trained(STOCK["gcn"], epochs=2), with_more_edges(DOMAIN)
    later.edge_weight = (2 * later.edge_index[0] + later.edge_index[1]) % 4 / 2
    model = regraft.wrap(module, with_more_edges(SOURCE))
    assert_same(model, module, later, edge_weight=later.edge_weight)
    model.adapt(later, gate="off")
    model.add_labels(later.y[:100].tolist(), ids=range(100))
    model.rerun()
    assert np.isfinite(regraft.load(model.to_bytes()).predict(later).probabilities).all()


def test_an_undirected_model_takes_edges_one_way_and_gives_every_node_the_sources_loop():
    module, (one, other) = trained(STOCK["gin"], epochs=2), DOMAIN.edge_index
    looped = [changed(d, edge_index=add_self_loops(d.edge_index)[0]) for d in (SOURCE, DOMAIN)]
    for source, whole in ((SOURCE, DOMAIN), looped):
        model = regraft.wrap(module, source)
        for half in (one < other, (one < other) ^ ((one + other) % 2 == 0)):
            answers = model.predict(changed(DOMAIN, edge_index=DOMAIN.edge_index[:, half]))
            np.testing.assert_allclose(answers.probabilities, own_answers(module, whole), atol=2e-5)


def test_without_multigraph_repeats_are_merged_and_earlier_releases_can_read_the_bundle():
    module, repeated = trained(STOCK["gin"], epochs=2), with_more_edges(SOURCE)
    with pytest.warns(UserWarning, match="repeats are merged"):
        model = regraft.wrap(module, repeated, multigraph=False)
    answers = model.predict(with_more_edges(DOMAIN)).probabilities
    np.testing.assert_allclose(answers, own_answers(module, DOMAIN), atol=2e-5)
    released = manifest_of((FOLDER / "wrapped.regraft").read_bytes())["architecture"]
    now = manifest_of(model.to_bytes())
    assert now["format"] == 1 and now["architecture"].keys() == released.keys()
    assert now["architecture"]["module"].keys() == released["module"].keys()
    assert manifest_of(regraft.wrap(module, SOURCE).to_bytes())["format"] == 3


def manifest_of(bundle):
    return json.loads(zipfile.ZipFile(io.BytesIO(bundle)).read("manifest.json"))


def test_edge_weights_reach_a_module_that_takes_them_and_are_never_dropped_silently():
    weighted = changed(DOMAIN, edge_weight=DOMAIN.edge_index.sum(dim=0) % 5 + 1.0)
    module = trained(STOCK["gcn"], epochs=2)
    assert_same(regraft.wrap(module, SOURCE), module, weighted, edge_weight=weighted.edge_weight)
    assert "edge_weight is ignored" in wrapped().predict(weighted).warnings[0]


class OfData(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = pyg.GCNConv(16, 3)

    def forward(self, data):
        return self.layer(data.x, data.edge_index, data.edge_weight)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_module_may_take_a_data_as_in_pygs_tutorial(weighted):
    source, domain = (
        changed(d, edge_weight=d.edge_index.sum(dim=0) % 5 + 1.0) if weighted else d
        for d in (SOURCE, DOMAIN)
    )
    module = OfData()
    model = regraft.load(regraft.wrap(module, source).to_bytes())
    expected = module(domain).softmax(dim=1).detach()
    np.testing.assert_allclose(model.predict(domain).probabilities, expected, atol=2e-5)
    assert model.adapt(domain, method="gconda", gate="off").decision == "adapted"


class OneOutput(nn.Module):
    def __init__(self, squashed):
        super().__init__()
        self.squashed, self.layer = squashed, pyg.GCNConv(16, 1)

    def forward(self, x, edge_index):
        score = self.layer(x, edge_index).squeeze(1)
        return score.sigmoid() if self.squashed else score


@pytest.mark.parametrize("squashed", [False, True])
def test_one_output_per_node_is_the_second_of_two_classes(squashed):
    module = OneOutput(squashed)
    model = regraft.wrap(module, changed(SOURCE, y=SOURCE.y % 2), classes=["fair", "fraud"])
    expected = module.layer(DOMAIN.x, DOMAIN.edge_index).sigmoid().detach()[:, 0]
    np.testing.assert_allclose(model.predict(DOMAIN).to_frame()["p_fraud"], expected, atol=1e-5)


def test_probabilities_and_double_precision_are_understood():
    module = trained(lambda: Net(12, ending="softmax"), epochs=2).double().eval()
    answers = regraft.wrap(module, SOURCE, arguments={"hidden": 12}).predict(DOMAIN)
    expected = module(DOMAIN.x.double(), DOMAIN.edge_index).detach()
    np.testing.assert_allclose(answers.probabilities, expected, atol=1e-5)


def layers():
    return pyg.Sequential("x, edge_index", [(pyg.GCNConv(16, 3), "x, edge_index -> x")])


def test_a_function_builds_what_a_class_cannot():
    module = layers()
    with pytest.raises(InvalidInputError, match="pass a function that makes it as build="):
        regraft.wrap(module, SOURCE)
    assert_same(regraft.load(regraft.wrap(module, SOURCE, build=layers).to_bytes()), module, DOMAIN)


def test_named_labels_are_matched_to_the_outputs_by_name():
    names = ["low", "high", "medium"]
    named = SOURCE.to_dict() | {"y": 2 - SOURCE.y, "class_names": names[::-1]}
    with pytest.raises(InvalidInputError, match="in the order of the module's outputs"):
        regraft.wrap(net(), named, arguments={"hidden": 12})
    with pytest.warns(UserWarning, match="with its outputs in another order"):
        regraft.wrap(net(), named, arguments={"hidden": 12}, classes=sorted(names))
    with warnings.catch_warnings(action="error", category=UserWarning):
        model = regraft.wrap(net(), named, arguments={"hidden": 12}, classes=names)
    assert model.classes == tuple(names)
    assert model.shift(DOMAIN) == wrapped().shift(DOMAIN)


@pytest.mark.parametrize("unknown", [3, np.int64(-100)])
def test_a_value_that_means_no_label_can_be_named_and_is_remembered(unknown):
    def with_unknown(data, value):
        return changed(data, y=data.y.masked_fill(torch.arange(data.num_nodes) % 4 == 0, value))

    source, later = with_unknown(SOURCE, unknown), as_data(drifted(nodes=100))
    with pytest.raises(InvalidInputError, match="name it as no_label="):
        regraft.wrap(net(), source, arguments={"hidden": 12})
    model = regraft.wrap(net(), source, arguments={"hidden": 12}, no_label=unknown)
    backtest = regraft.load(model.to_bytes()).evaluate(with_unknown(later, unknown), method="none")
    is_right = own_answers(net(), later).argmax(axis=1) == later.y.numpy()
    assert backtest.frozen == pytest.approx(is_right[np.arange(100) % 4 > 0].mean())


def test_a_module_gets_a_column_of_a_table_that_fit_would_leave_out():
    source = changed(
        SOURCE, x=SOURCE.x.index_copy(1, torch.tensor(0), torch.arange(400.0)[:, None])
    )
    nodes = pd.DataFrame(source.x.numpy()).add_prefix("f").astype({"f0": int})
    nodes = nodes.assign(name=range(400), label=source.y, val_mask=source.val_mask)
    tables = nodes, pd.DataFrame(source.edge_index.T.numpy(), columns=["source", "target"])
    model = regraft.wrap(net(), tables, arguments={"hidden": 12}, layout={"id": "name"})
    expected = own_answers(net(), source)
    np.testing.assert_allclose(model.predict(tables).probabilities, expected, atol=1e-4)


def test_held_out_nodes_are_those_outside_the_train_mask_and_their_lack_gets_a_warning():
    source = SOURCE.clone()
    del source.val_mask
    assert regraft.wrap(net(), source, arguments={"hidden": 12}).to_bytes() == wrapped().to_bytes()
    del source.train_mask
    with pytest.warns(UserWarning, match="was not trained on"):
        regraft.wrap(net(), source, arguments={"hidden": 12})


class Odd(nn.Module):
    def __init__(self, fault):
        super().__init__()
        self.fault, self.layer, self.slope = fault, nn.Linear(16, 3), 1.0

    def forward(self, x, edge_index):
        scores = self.slope * self.layer(x)
        return {
            "pair": lambda: (scores, 2 * scores),
            "no scores": lambda: {"hidden": x, "loss": x.sum()},
            "pooled": lambda: scores.mean(dim=0, keepdim=True),
            "random": lambda: nn.functional.dropout(scores),
            "sized": lambda: scores + torch.zeros(400, 1),
            "narrow": lambda: scores[:, :2],
            "picky": lambda: scores[:, :: 1 if len(x) != 900 else 0],
            "none": lambda: scores,
        }[self.fault]()


def steeper():
    module = Odd("none")
    module.slope = 3.0
    return module


@pytest.mark.parametrize(
    ("make", "settings", "message"),
    [
        (net, {}, "missing a required argument: 'hidden'; pass its constructor's arguments"),
        (net, {"arguments": {"hidden": 8}}, "size mismatch for first.bias"),
        (net, {"arguments": {"hidden": torch.ones(1)}}, "stores them as JSON"),
        (net, {"arguments": (12,)}, "expected a dict by keyword"),
        (lambda: Odd("pair"), {}, "several of those could be the scores.*name one as output="),
        (lambda: Odd("pair"), {"output": 2}, "returns a tuple, which has 0, 1, and not 2"),
        (lambda: Odd("no scores"), {}, r"\[400, 16\] at 'hidden'.*none of those"),
        (lambda: Odd("none"), {"inputs": {"e": "edge_attr"}}, "forward has no parameter 'e'"),
        (lambda: Odd("none"), {"inputs": {"x": "y"}}, "inputs: 'y' is not one of x, edge_index"),
        (lambda: Odd("pooled"), {}, r"each of the 400 nodes.*\[1, 3\]"),
        (lambda: Odd("random"), {}, "training=self.training"),
        (lambda: Odd("sized"), {}, "graphs of any size"),
        (lambda: Odd("narrow"), {}, "classes run from 0 to 1.*name it as no_label="),
        (lambda: Odd("none"), {"classes": ["a", "b"]}, "classes: expected a list of 3"),
        (steeper, {}, "answers differently on .* a setting that was not found"),
        (
            lambda: pyg.GCN(5, 8, 2, 3),
            {},
            r"failed on the source, whose x has the shape \[400, 16\]",
        ),
        (lambda: net().state_dict(), {}, "expected a torch.nn.Module"),
    ],
)
def test_a_module_that_cannot_be_served_as_it_is_gets_a_reason(make, settings, message):
    with pytest.raises(InvalidInputError, match=message):
        regraft.wrap(make(), SOURCE, **settings)


def test_a_module_that_fails_on_a_later_graph_is_named():
    with pytest.raises(NumericalError, match="Odd failed on a graph of 900 nodes"):
        regraft.wrap(Odd("picky"), SOURCE).predict(DOMAIN)


@pytest.mark.parametrize("memory", ["random", "kcenter", "generated"])
def test_adapting_wins_accuracy_back_with_each_kind_of_memory(memory):
    model = wrapped(memory=memory, source_sample=memory != "generated")
    before = (model.predict(DOMAIN).labels == DOMAIN.y.numpy()).mean()
    assert model.adapt(DOMAIN, class_mix="source").decision == "adapted"
    assert (model.predict(DOMAIN).labels == DOMAIN.y.numpy()).mean() > before + 0.02


@pytest.mark.parametrize("method", ["tent", "gcal"])
def test_adapted_weights_load_back_into_the_users_module(method):
    model, module = wrapped(), Net(12)
    model.adapt(DOMAIN, method=method, gate="off")
    module.load_state_dict(model.state_dict())
    assert_same(model, module, DOMAIN)
    assert not np.allclose(own_answers(module, DOMAIN), own_answers(net(), DOMAIN), atol=1e-3)


def test_weights_that_are_not_the_whole_version_come_with_a_warning():
    model = wrapped()
    with warnings.catch_warnings(action="error"):
        model.state_dict()
    model.adapt(DOMAIN, gate="off")
    with pytest.warns(UserWarning, match="which weights cannot hold"):
        model.state_dict()


def test_tent_takes_the_domains_statistics_and_moves_only_normalisation():
    model = wrapped()
    model.adapt(DOMAIN, method="tent", gate="off")
    before, after = net().state_dict(), model.state_dict()
    moved = {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}
    assert moved == {"norm"}
    entering = net().first(DOMAIN.x, DOMAIN.edge_index).mean(dim=0).detach()
    torch.testing.assert_close(after["norm.running_mean"], entering, atol=1e-4, rtol=0)
    with pytest.raises(InvalidInputError, match="tent needs a normalisation layer"):
        regraft.wrap(STOCK["gcn"](), SOURCE).adapt(DOMAIN, method="tent")
