"""The many ways in which a module is called and answers, and the graphs that it cannot take."""

import threading
from collections import namedtuple

import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric import nn as pyg

import regraft
from regraft.errors import InvalidBundleError, InvalidGraphError, InvalidInputError, NumericalError
from regraft.graphs.edges import as_listed, both_ways
from regraft.graphs.formats.objects import as_graph
from regraft.graphs.graph import Graph
from regraft.training import assembly
from tests import rich_nets as rich
from tests.api.test_allowed import edited
from tests.rich_nets import KINDS, WIDTH, Kind, by_dicts, shopping
from tests.support import CLASSES, FEATURES

pytestmark = pytest.mark.filterwarnings(
    "ignore:the module is right on", "ignore:edge_attr is ignored"
)

METADATA = shopping(0).metadata()
Answer = namedtuple("Answer", "hidden logits")


class Renamed(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = pyg.TransformerConv(FEATURES, CLASSES, edge_dim=2)

    def forward(self, h, adjacency, scale=1.0, e=None, *, batch):
        logits = scale * self.layer(h, adjacency, e) + batch[:, None]
        return Answer(h[:, :CLASSES], logits)


class OfGaps(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = pyg.SAGEConv(2 * FEATURES, CLASSES)

    def forward(self, x, edge_index):
        logits = self.layer(torch.cat([x.nan_to_num(), x.isnan()], dim=1), edge_index)
        return logits, logits.softmax(dim=1)


class OfHeteroData(nn.Module):
    """Shops are codes in a vector, and only users get scores."""

    def __init__(self, metadata):
        super().__init__()
        self.shops, self.last = nn.Embedding(rich.CODES, FEATURES), nn.Linear(WIDTH, CLASSES)
        self.layer = pyg.HGTConv(FEATURES, WIDTH, metadata, heads=2)

    def forward(self, data):
        x = {"shop": self.shops(data["shop"].x), "user": data["user"].x}
        return self.last(self.layer(x, data.edge_index_dict)["user"])


class OfDicts(nn.Module):
    def __init__(self, relations):
        super().__init__()
        self.layer = pyg.HeteroConv(
            {
                key: pyg.GATConv((-1, -1), CLASSES, add_self_loops=False, edge_dim=1)
                for key in relations
            }
        )

    def forward(self, x_dict, edge_index_dict, edge_attr_dict):
        return self.layer(x_dict, edge_index_dict, edge_attr_dict=edge_attr_dict)


class OfBatch(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = pyg.GCNConv(3, 1)

    def forward(self, batched):
        hidden = self.layer(batched.x, batched.edge_index)
        return pyg.global_mean_pool(hidden, batched.batch, batched.num_graphs).view(-1)


def sage_by_type():
    return pyg.to_hetero(rich.Sage(WIDTH), METADATA, aggr="min")


def with_gaps(seed):
    data = rich.plain(seed)
    data.x[::3, 2] = torch.nan
    return data


def with_shop_codes(seed):
    data = shopping(seed)
    data["shop"].x = data["shop"].x[:, 0].long()
    return data


def of_two(scores):
    return torch.stack([torch.zeros_like(scores), scores], dim=1)


CALLS = {
    "stock, with edge_dim": Kind(
        lambda: pyg.GAT(FEATURES, WIDTH, 2, CLASSES, v2=True, edge_dim=2, fill_value=0.5),
        rich.with_edge_features,
        lambda m, d: m(d.x, d.edge_index, edge_attr=d.edge_attr),
    ),
    "stock, which has no use for edge_attr": Kind(
        lambda: pyg.GAT(FEATURES, WIDTH, 2, CLASSES, v2=True),
        rich.with_edge_features,
        lambda m, d: m(d.x, d.edge_index),
    ),
    "names of its own": Kind(
        Renamed,
        rich.with_edge_features,
        lambda m, d: m(d.x, d.edge_index, e=d.edge_attr, batch=0 * d.y).logits,
        {"inputs": {"e": "edge_attr"}, "output": "logits"},
    ),
    "missing values": Kind(OfGaps, with_gaps, lambda m, d: m(d.x, d.edge_index)[0]),
    "HeteroData": Kind(lambda: OfHeteroData(METADATA), with_shop_codes, lambda m, d: m(d)),
    "dicts": Kind(
        lambda: OfDicts(METADATA[1]),
        shopping,
        lambda m, d: m(d.x_dict, d.edge_index_dict, d.edge_attr_dict)["user"],
        {"arguments": {"relations": METADATA[1]}},
    ),
    "to_hetero, by a function": Kind(sage_by_type, shopping, by_dicts, {"build": sage_by_type}),
    "to_hetero, of a stock model": Kind(
        lambda: pyg.to_hetero(pyg.GraphSAGE(-1, WIDTH, 2, CLASSES), METADATA, aggr="max"),
        shopping,
        by_dicts,
        {
            "build": pyg.GraphSAGE,
            "arguments": {
                "in_channels": -1,
                "hidden_channels": WIDTH,
                "num_layers": 2,
                "out_channels": CLASSES,
            },
        },
    ),
    "a Batch": Kind(OfBatch, rich.molecules, lambda m, d: of_two(m(d))),
}


@pytest.fixture(autouse=True)
def no_kinds_of_shift(monkeypatch):
    """Learning to name shifts is most of the time that wrapping takes."""
    monkeypatch.setattr(assembly, "_reference", lambda *_: None)


def assert_own(kind, module, model, given, data=None):
    expected = kind.own_answers(module, given if data is None else data)
    answers = model.predict(given).probabilities[-len(expected) :]
    np.testing.assert_allclose(answers, expected, atol=2e-5)


def pair(kind):
    module = kind.trained(epochs=0)
    return module, kind.wrapped(module)


@pytest.mark.parametrize("name", CALLS)
def test_a_module_is_called_as_it_was_in_training(name):
    module, model = pair(kind := CALLS[name])
    assert_own(kind, module, regraft.load(model.to_bytes()), kind.graphs(1))


def test_integers_are_found_in_a_source_that_holds_only_floats():
    kind, source = KINDS["integers"], rich.of_codes(0)
    module, source.x = kind.trained(epochs=0), source.x.float()
    assert_own(kind, module, model := regraft.wrap(module, source), later := kind.graphs(1))
    for value, error, message in (
        (0.5, InvalidGraphError, "x: the column 0 holds 0.5, but the module reads it as codes"),
        (12, NumericalError, "its embedding knows the codes 0 to 11, and got 12"),
    ):
        later.x = later.x.float().index_fill(1, torch.tensor(0), value)
        with pytest.raises(error, match=message):
            model.predict(later)


class OfVectors(nn.Module):
    """With a column of codes it would run too, and give a matrix for each node."""

    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(rich.CODES, CLASSES)

    def forward(self, x, edge_index, edge_weight):
        return self.table(x) * (2 * edge_weight).mean().nan_to_num()


def test_a_single_column_may_be_taken_as_a_vector_and_weights_may_be_kept_in_edge_attr():
    module, source = OfVectors(), rich.of_codes(0)
    source.x, source.edge_attr = source.x[:, :1], rich.with_edge_features(0).edge_attr[:, 0]
    model = regraft.wrap(module, source, inputs={"edge_weight": "edge_attr"})
    expected = module(source.x[:, 0], None, source.edge_attr).softmax(dim=1).detach()
    np.testing.assert_allclose(model.predict(source).probabilities, expected, atol=2e-5)
    with pytest.raises(InvalidInputError, match="if its weights are in edge_attr, pass inputs="):
        regraft.wrap(module, source)


def test_a_graph_with_no_edges_or_without_their_features_is_answered():
    module, model = pair(kind := KINDS["edge features"])
    later = kind.graphs(1)
    assert_own(kind, module, model, later.edge_subgraph(torch.arange(0)))
    del later.edge_attr
    assert "edge_attr is missing" in model.predict(later).warnings[0]
    with pytest.raises(InvalidInputError, match="needs 'edge_attr', and the source has no"):
        regraft.wrap(module, later)
    with pytest.raises(InvalidInputError, match="forward needs 'h'; say which field"):
        regraft.wrap(Renamed(), later, inputs={"h": None})


class OfPositions(rich.Relational):
    def forward(self, data):
        return super().forward(data)["logits"] + (0 if data.pos is None else data.pos)


def test_an_attribute_that_the_module_reads_and_will_not_get_has_a_warning():
    source = rich.with_edge_types(0)
    source.pos = source.x[:, :CLASSES]
    with pytest.warns(UserWarning, match=r"it gets only edge_index, edge_type, x.*other attribute"):
        regraft.wrap(OfPositions(), source)


def test_an_r_gcn_gets_every_type_that_it_knows_and_no_other():
    module, model = pair(kind := KINDS["edge types"])
    later = kind.graphs(1)
    later.edge_type += 2
    assert_own(kind, module, model, later, later.edge_subgraph(later.edge_type < 5))
    assert "never saw 5" in model.predict(later).warnings[0].replace("'", "")


def test_one_graph_of_a_set_and_a_list_of_them_are_answered():
    kind, graphs = KINDS["whole graphs"], rich.molecules(1)
    model = regraft.wrap(module := kind.trained(epochs=0), rich.molecules(0).to_data_list())
    assert_own(kind, module, model, graphs.to_data_list(), graphs)
    expected = kind.own_answers(module, graphs)[3:4]
    np.testing.assert_allclose(model.predict(graphs[3]).probabilities, expected, atol=2e-5)


def test_a_later_graph_may_lack_a_type_or_bring_a_new_relation():
    module, model = pair(kind := KINDS["to_hetero"])
    later = kind.graphs(1)
    later["user", "likes", "shop"].edge_index = later["pays"].edge_index
    assert_own(kind, module, model, later)
    assert any("never saw" in warning for warning in model.predict(later).warnings)
    no_shops = later.subgraph({"shop": torch.arange(0)})
    assert_own(kind, module, model, later.node_type_subgraph(["user"]), no_shops)


def test_a_graph_whose_types_do_not_fit_is_refused_with_the_cause():
    module, model = pair(kind := KINDS["to_hetero"])
    graph = as_graph(kind.graphs(1), labels=False)
    fields = {"x": graph.x, "edge_index": graph.edge_index, "edge_type": graph.edge_type}
    with pytest.raises(InvalidGraphError, match="node_type: missing; the module takes its nodes"):
        model.predict(fields)
    with pytest.raises(InvalidGraphError, match=r"pays' leads from the type .* does not"):
        model.predict(fields | {"node_type": 1 - graph.node_type})
    with pytest.raises(InvalidInputError, match="to_hetero does not keep the class"):
        regraft.wrap(module, kind.graphs(0))


def test_a_bundle_cannot_put_code_into_what_to_hetero_writes():
    bundle = pair(CALLS["to_hetero, of a stock model"])[1].to_bytes()
    name = 'pays") or print("'
    relations = [[one, name, other] for one, _, other in METADATA[1]]
    with pytest.raises(InvalidBundleError, match="holds a quote"):
        regraft.load(edited(bundle, interface={"relations": relations}))
    with pytest.raises(InvalidBundleError, match="reads columns, fields or types that the model"):
        regraft.load(edited(bundle, interface={"codes": [[0, 10**12]]}))


def test_other_threads_go_on_while_a_module_is_traced(monkeypatch):
    """Tracing replaces the way in which every module of the process is called."""
    bundle, layer, answers = pair(KINDS["to_hetero"])[1].to_bytes(), nn.Linear(1, 1), []

    def forward(self, x, edge_index, usual=rich.Sage.forward):
        other = threading.Thread(target=lambda: answers.append(layer(torch.ones(1))))
        other.start()
        other.join()
        return usual(self, x, edge_index)

    monkeypatch.setattr(
        rich.Sage, "forward", lambda self, x, edge_index: forward(self, x, edge_index)
    )
    regraft.load(bundle)
    assert answers and all(isinstance(answer, torch.Tensor) for answer in answers)


@pytest.mark.parametrize("seed", range(20))
def test_the_stored_form_of_listed_edges_loses_nothing_and_is_stable(seed):
    def rows(graph):
        return sorted(np.column_stack([*graph.edge_index, graph.edge_weight]).tolist())

    rng = np.random.default_rng(seed)
    weights = rng.integers(2, size=12).astype(np.float32)
    graph = Graph(np.ones((4, 1)), rng.integers(4, size=(2, 12)), edge_weight=weights)
    stored, whole = as_listed(graph, directed=False), both_ways(graph)
    assert rows(both_ways(stored)) == rows(whole)
    for same in (stored, whole, graph.with_edges(rng.permutation(12))):
        assert as_listed(same, directed=False).digest() == stored.digest()
