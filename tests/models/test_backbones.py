"""Our layers replace PyG's for speed, so they must compute what PyG's do."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse
from torch_geometric import nn as pyg

from regraft.graphs.edges import adjacency_matrix, simplify_edges
from regraft.graphs.graph import Graph, weights_or_ones
from regraft.models.adjacency import DenseAdjacency
from regraft.models.backbones import BACKBONES
from regraft.models.backbones.base import Layer, drop_half
from regraft.models.backbones.gin import GINLayers
from regraft.models.devices import CPU, seeded
from regraft.models.tensors import GraphTensors
from tests.support import steady

NODES, FEATURES, CLASSES = 30, 12, 3


def random_graph(directed, weighted):
    """Its last node is isolated. Weights are whole, so that they can be read as repeated edges."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(NODES, FEATURES)) * (rng.random((NODES, FEATURES)) < 0.3)
    graph = Graph(x.astype(np.float32), rng.integers(NODES - 1, size=(2, 70)))
    graph = simplify_edges(graph, directed)
    weights = rng.integers(1, 4, graph.num_edges).astype(np.float32)
    return replace(graph, edge_weight=weights if weighted else None)


def pyg_gin(layers, x, edge_index):
    for at, ours in enumerate(layers):
        entering = (x.relu() if at else x) @ ours.weight + ours.bias
        summed = pyg.GINConv(torch.nn.Identity())(entering, edge_index)
        x = ours.output(ours.norm(summed + ours.offset).relu()) + (x if at else 0)
    return x


def pyg_layer(name, ours, x, edge_index, weights):
    """PyG's layer, run on our layer's own parameters so that gradients reach them."""
    repeated = edge_index.repeat_interleave(weights.long(), dim=1)
    if isinstance(ours, GINLayers):
        return pyg_gin(ours, x, repeated)
    inputs, outputs = ours.weight.shape
    if name == "gcn":
        layer, graph = pyg.GCNConv(inputs, outputs), (edge_index, weights)
        parameters = {"lin.weight": ours.weight.T, "bias": ours.bias}
    elif name == "sage":
        layer, graph = pyg.SAGEConv(inputs, outputs), (repeated,)
        parameters = {
            "lin_r.weight": ours.weight.T,
            "lin_l.weight": ours.neighbour_weight.T,
            "lin_l.bias": ours.bias,
        }
    elif name == "gat":
        heads, width = ours.sending.shape
        layer, graph = pyg.GATConv(inputs, width, heads), (repeated,)
        parameters = {
            "lin.weight": ours.weight.T,
            "att_src": ours.sending[None],
            "att_dst": ours.receiving[None],
            "bias": ours.bias,
        }
    else:
        return x @ ours.weight + ours.bias
    return torch.func.functional_call(layer, parameters, (x, *graph), strict=True)


def pyg_logits(name, network, graph, directed):
    edge_index, weights = torch.tensor(graph.edge_index), torch.tensor(weights_or_ones(graph))
    if not directed:
        edge_index, weights = torch.cat([edge_index, edge_index.flip(0)], 1), weights.repeat(2)
    hidden = pyg_layer(name, network.first, torch.tensor(graph.x), edge_index, weights).relu()
    logits = pyg_layer(name, network.last, hidden, edge_index, weights)
    return pyg.APPNP(K=10, alpha=0.1)(logits, edge_index, weights) if name == "appnp" else logits


def random_network(name):
    torch.manual_seed(0)
    network = BACKBONES[name](FEATURES, CLASSES).eval()
    for layer in (part for part in network.modules() if isinstance(part, Layer)):
        torch.nn.init.normal_(layer.bias, std=0.1)
    return network


def with_gradients(logits, network):
    lopsided = torch.linspace(-1, 2, logits.numel()).view_as(logits)
    return logits, torch.autograd.grad((logits * lopsided).sum(), list(network.parameters()))


@pytest.mark.parametrize("name", BACKBONES)
@pytest.mark.parametrize(("directed", "weighted"), [(False, False), (False, True), (True, True)])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_outputs_and_gradients_equal_pygs(name, directed, weighted, layout):
    graph, network = random_graph(directed, weighted), random_network(name)
    tensors = GraphTensors.of(replace(graph, x=layout(graph.x)), directed, CPU)
    torch.testing.assert_close(
        with_gradients(network(tensors), network),
        with_gradients(pyg_logits(name, network, graph, directed), network),
        rtol=1e-4,
        atol=1e-4,
    )


@pytest.mark.parametrize("name", BACKBONES)
def test_the_dense_route_of_the_memory_generator_agrees(name):
    graph, network = random_graph(directed=True, weighted=True), random_network(name)
    weights = torch.tensor(adjacency_matrix(graph, True).toarray(), dtype=torch.float32)
    dense = GraphTensors(torch.tensor(graph.x), DenseAdjacency(weights))
    torch.testing.assert_close(network(dense), network(GraphTensors.of(graph, True, CPU)))


@pytest.mark.parametrize("name", BACKBONES)
@pytest.mark.parametrize("weight", [1e-44, 3e38])
def test_extreme_weights_give_finite_scores(name, weight):
    weight = min(weight, 1e15) if name == "gin" else weight  # it does not normalise its sums
    graph = random_graph(directed=False, weighted=False)
    graph = replace(graph, edge_weight=np.full(graph.num_edges, weight, dtype=np.float32))
    assert random_network(name)(GraphTensors.of(graph, False, CPU)).isfinite().all()


@pytest.mark.parametrize("name", BACKBONES)
def test_nothing_is_quadratic_in_the_nodes(name):
    nodes = 200_000  # an N × N float matrix would take 160 GB
    x = sparse.eye_array(nodes, FEATURES, format="csr", dtype=np.float32)
    path = Graph(x, np.stack([np.arange(nodes - 1), np.arange(1, nodes)]))
    network = random_network(name)
    network(GraphTensors.of(path, False, CPU)).sum().backward()
    assert next(network.first.parameters()).grad.abs().sum() > 0


def test_dropout_zeroes_half_of_every_column_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = drop_half(torch.ones(4001, 24))
    assert dropped.unique().tolist() == [0, 2]
    assert (dropped.mean(dim=0) - 1).abs().max() < 0.06


@pytest.mark.parametrize("name", BACKBONES)
def test_the_fused_training_pass_equals_embedding_then_classifying(name):
    graph = GraphTensors.of(simplify_edges(steady(nodes=60), False), False, CPU)
    network, results = BACKBONES[name](16, 3), []
    for run in (network, lambda graph: network.classify(network.embed(graph), graph)):
        with seeded(0, CPU):
            logits = run(graph)
        results.append([logits, *torch.autograd.grad(logits.square().sum(), network.parameters())])
    torch.testing.assert_close(*results, rtol=0, atol=0)
