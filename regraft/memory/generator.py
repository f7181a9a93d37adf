"""GCAL's variational memory generator (Qiao et al., ICML 2025).

A fresh generator is trained against the adapted model, gives one small graph, and is discarded.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from regraft.errors import InvalidInputError, NumericalError
from regraft.graphs.features import Features, compact
from regraft.graphs.graph import Graph
from regraft.memory.draws import Draws
from regraft.models.adjacency import DenseAdjacency
from regraft.models.backbones.gcn import GCNLayer
from regraft.models.classifier import Classifier
from regraft.models.losses import information_loss
from regraft.models.network import Network
from regraft.models.tensors import GraphTensors
from regraft.tasks.pooling import Pooling

EDGE_PRIOR = 0.1
MOST_NODES = 64  # it scores every pair of them, and their features are dense
STEPS = 30
_NODES_PER_GRAPH = 8  # a memory of a set of graphs is a set too
_LEARNING_RATE = 3e-3
_WIDTH = 64
_EDGE_TEMPERATURE = 0.5
_REGULARISATION_WEIGHT = 0.1
_EMBEDDING_WEIGHT = 1.0


class MemoryGenerator(nn.Module):
    """Encodes a graph, keeps its best ``size`` nodes, and scores the edges among them."""

    column_mean: Tensor
    column_spread: Tensor

    def __init__(self, x: Features, size: int) -> None:
        super().__init__()
        self.size, features = size, x.shape[1]
        mean = torch.tensor(x.mean(axis=0))
        variance = torch.tensor((x * x).mean(axis=0)) - mean.square()
        self.register_buffer("column_mean", mean)
        self.register_buffer("column_spread", variance.clamp_min(0).sqrt())
        # A narrow middle layer: the published F → F → 2F has 3F² weights.
        self.encoder = GCNLayer(features, _WIDTH)
        self.latent = nn.Linear(_WIDTH, 2 * features)
        self.selector = nn.Parameter(torch.randn(2 * features))
        self.edge_input = nn.Linear(features, 2 * _WIDTH)
        self.edge_output = nn.Sequential(
            nn.ReLU(), nn.Linear(_WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 1)
        )

    def forward(self, graph: GraphTensors) -> tuple[Tensor, Tensor]:
        """The ``[K, F]`` mean and log-variance of the memory's latent features."""
        hidden = _standardised(self.encoder(graph.x, graph.adjacency)).relu()
        hidden = _standardised(graph.adjacency.convolve(hidden))
        # The last layer is linear, so all N nodes can be scored without their N × 2F encodings.
        scores = hidden @ (self.selector @ self.latent.weight) / self.selector.norm()
        best = scores.topk(self.size)
        # The best rows all lean one way. Standardising them again keeps the memory varied.
        kept = _standardised(hidden[best.indices]) * best.values.sigmoid()[:, None]
        mean, log_variance = self.latent(kept).chunk(2, dim=1)
        return mean, log_variance.clamp(-20, 10)

    def features(self, latent: Tensor) -> Tensor:
        """Latents are in the graph's own units, so the prior is noise with its columns' moments."""
        return self.column_mean + self.column_spread * latent

    def edge_logits(self, z: Tensor) -> Tensor:
        """Symmetric ``[K, K]``: MLP([z_i; z_j]), with its first layer split to spare K² × 2F."""
        left, right = self.edge_input(z).chunk(2, dim=1)
        logits = self.edge_output(left[:, None] + right[None, :]).squeeze(2)
        return (logits + logits.T) / 2


def _standardised(rows: Tensor) -> Tensor:
    centred = rows - rows.mean(dim=0)
    return centred * (centred.square().mean(dim=0) + 1e-5).rsqrt()


def relaxed_edges(edge_logits: Tensor, uniform: Tensor) -> Tensor:
    """Edge weights in (0, 1) that pass ½ with chance ``sigmoid(edge_logits)``."""
    return ((edge_logits + uniform.logit(eps=1e-6)) / _EDGE_TEMPERATURE).sigmoid()


def _divided(edges: Tensor, like: GraphTensors) -> tuple[Tensor, Pooling | None]:
    """Into small graphs, with no edge between them, if ``like`` is a set."""
    if like.pooling is None:
        return edges, None
    batch = torch.arange(len(edges), device=edges.device) // _NODES_PER_GRAPH
    return edges * (batch[:, None] == batch), Pooling(batch, -(-len(edges) // _NODES_PER_GRAPH))


class GeneratorObjective:
    """How far a sampled memory is from standing in for ``graph``, as ``network`` sees them."""

    def __init__(self, network: Network, graph: GraphTensors, draws: Draws | None = None) -> None:
        self._network, self._graph, self._draws = network.eval(), graph, draws
        trained = {k: w for k, w in network.named_parameters() if w.requires_grad and w.ndim > 1}
        usual = [w for name, w in trained.items() if name.endswith("weight") and w.ndim == 2]
        # Those of a user's module may all be stacked, or have other names, as an R-GCN's do.
        self._matrices = usual or list(trained.values())
        if not self._matrices:
            raise InvalidInputError(
                "memory: generating one needs a matrix that can be trained, and the module has "
                "none; use random or kcenter, with a source sample"
            )
        hidden, self._real_gradients = self._observe(graph, create_graph=False)
        self._real_mean = hidden.detach().mean(dim=0)

    def __call__(self, generator: MemoryGenerator) -> Tensor:
        mean, log_variance = generator(self._graph)
        z = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        logits = generator.edge_logits(z)
        upper = relaxed_edges(logits, torch.rand_like(logits)).triu(diagonal=1)
        upper, pooling = _divided(upper, self._graph)
        memory = GraphTensors(generator.features(z), DenseAdjacency(upper + upper.T), pooling)
        memory = self._draws.in_tensors(memory) if self._draws else memory
        hidden, gradients = self._observe(memory, create_graph=True)
        # Means, not the paper's sums: summed, K × F divergences drown the other two losses.
        cosine_count = sum(len(gradient) for gradient in gradients)
        divergence = feature_divergence(mean, log_variance).mean() + edge_divergence(logits).mean()
        return (
            gradient_distance(gradients, self._real_gradients) / cosine_count
            + _REGULARISATION_WEIGHT * divergence
            + _EMBEDDING_WEIGHT * embedding_distance(hidden, self._real_mean)
        )

    def _observe(self, graph: GraphTensors, create_graph: bool) -> tuple[Tensor, list[Tensor]]:
        hidden, logits = self._network.hidden_and_logits(graph)
        gradients = torch.autograd.grad(
            information_loss(logits),
            self._matrices,
            create_graph=create_graph,
            materialize_grads=True,  # a user's module may have weights that it never uses
        )
        return hidden, [gradient.flatten(end_dim=-2) for gradient in gradients]


def generate_memory(classifier: Classifier, scaled: Graph, size: int) -> Graph:
    graph, size = classifier.tensors(scaled), min(size, MOST_NODES)
    module = classifier.architecture.module
    draws = Draws(module, scaled, graph, size) if module and module.interface else None
    objective = GeneratorObjective(classifier.network, graph, draws)
    generator = MemoryGenerator(scaled.x, size).to(classifier.device)
    parameters = list(generator.parameters())
    optimiser = torch.optim.Adam(parameters, _LEARNING_RATE, fused=True)
    for _ in range(STEPS):
        optimiser.zero_grad()
        objective(generator).backward(inputs=parameters)
        optimiser.step()
    with torch.no_grad():
        mean, _ = generator(graph)
        x, chances = generator.features(mean), generator.edge_logits(mean).sigmoid()
    if not (x.isfinite().all() and chances.isfinite().all()):
        raise NumericalError("the memory generator diverged")
    edges, pooling = _divided(chances.bernoulli().triu(diagonal=1), graph)
    if classifier.architecture.directed:
        edges = edges + edges.T
    memory = Graph(
        x=compact((draws.with_codes(x) if draws else x).cpu().numpy()),
        edge_index=edges.nonzero().T.cpu().numpy(),
        batch=pooling.batch.cpu().numpy() if pooling else None,
    )
    return draws.with_fields(memory) if draws else memory


def gradient_distance(memory: Sequence[Tensor], real: Sequence[Tensor]) -> Tensor:
    """L_MGL: the sum of 1 - cosine, one term per input feature of each ``[in, out]`` gradient."""
    cosines = [
        (one * other).sum(dim=1) / (one.norm(dim=1) * other.norm(dim=1) + 1e-6)
        for one, other in zip(memory, real, strict=True)
    ]
    return (1 - torch.cat(cosines)).sum()


def feature_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """L_Reg's first part: each latent feature's KL divergence from a standard normal."""
    return 0.5 * (mean.square() + log_variance.exp() - log_variance - 1)


def edge_divergence(edge_logits: Tensor) -> Tensor:
    """L_Reg's second part: each pair's KL divergence from an edge with chance EDGE_PRIOR."""
    present, absent = logsigmoid(edge_logits), logsigmoid(-edge_logits)
    return present.exp() * (present - math.log(EDGE_PRIOR)) + absent.exp() * (
        absent - math.log(1 - EDGE_PRIOR)
    )


def embedding_distance(memory_hidden: Tensor, real_mean: Tensor) -> Tensor:
    """L_Gen: the mean squared difference between the mean hidden vectors.

    The paper compares sums, which would penalise a perfect memory for being small.
    """
    return (memory_hidden.mean(dim=0) - real_mean).square().mean()
