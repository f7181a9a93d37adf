"""The small models that learn from late labels, beside a network of any kind.

Each sees an item's own features apart from its neighbours', out to two hops. Several that differ
in form and in length of memory run in one pass, and their record decides how much each counts.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from regraft.models.adjacency import Adjacency
from regraft.models.architecture import Architecture
from regraft.models.network import Network, Weights
from regraft.models.tensors import GraphTensors
from regraft.models.wrapped.network import dense_copy

MOST_TABLE_COLUMNS = 256
_HIDDEN = 32
_MOST_PIECES = 8
_MOST_EMBEDDED = 512  # pieces of all columns together, which bounds the cost of a prediction
_FARTHEST = 6.0  # deviations
_LEAST_VARIANCE = 0.05  # of a scaled column, so that standardising does not blow up a quiet one
_ROWS_AT_ONCE = 2048


class Kind(NamedTuple):
    name: str
    fading: float  # a domain's labels count this much of the next one's
    source_labels: int  # the whole source counts as so many of the latest
    base: float  # it learns what to add to this much of the scores made without labels
    pseudo_labels: float = 0.0  # their weight in all, where that of the true labels is 1


class Learners(nn.Module):
    KINDS: tuple[Kind, ...]

    def answer(
        self, graph: GraphTensors, fitted: Network, moments: np.ndarray, base: Tensor
    ) -> Tensor:
        """``[K, N, C]`` logits. ``moments`` are the domain's, and ``base`` is ``[N, C]``."""
        raise NotImplementedError

    @property
    def each(self) -> list[nn.Module]:
        return [self.get_submodule(kind.name) for kind in self.KINDS]

    def _on_base(self, logits: list[Tensor], base: Tensor) -> Tensor:
        return torch.stack([o + k.base * base for o, k in zip(logits, self.KINDS, strict=True)])


class TableLearners(Learners):
    """Two linear models and two networks, on ``table_rows``.

    The second linear model reads each domain in that domain's own units. The second network embeds
    each column piecewise-linearly between its quantiles (Gorishniy et al., 2022), which lets it
    find thresholds as trees do.
    """

    KINDS = (
        Kind("linear", 0.6, 100, 0.0),
        Kind("standardised", 0.8, 200, 0.0),
        Kind("network", 0.7, 200, 0.5, 1.0),
        Kind("piecewise", 0.8, 200, 0.0),
    )
    centre: Tensor
    gain: Tensor
    knots: Tensor  # [pieces, D]: where each piece starts, and below how steep it is
    slopes: Tensor

    def __init__(self, width: int, classes: int, whole_graphs: bool) -> None:
        super().__init__()
        self.whole_graphs, pieces = whole_graphs, max(min(_MOST_PIECES, _MOST_EMBEDDED // width), 1)
        for name, shape in {"centre": (2, 1), "gain": (2, 1), "knots": (pieces,)}.items():
            self.register_buffer(name, torch.zeros(*shape, width))
        self.register_buffer("slopes", torch.zeros(pieces, width))
        self.linear, self.standardised = nn.Linear(width, classes), nn.Linear(width, classes)
        nn.init.zeros_(self.linear.weight)
        nn.init.zeros_(self.standardised.weight)
        self.network, self.piecewise = (
            nn.Sequential(nn.Linear(inputs, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, classes))
            for inputs in (width, width * (1 + pieces))
        )

    def views(self, rows: Tensor, moments: np.ndarray) -> Tensor:
        """``[2, N, D]``: the rows as they are, and in the units of their domain."""
        shift, gain = np.zeros((2, 1, rows.shape[1])), np.ones((2, 1, rows.shape[1]))
        if (features := moments.shape[1]) <= MOST_TABLE_COLUMNS:
            gains = np.tile((moments[1] + _LEAST_VARIANCE) ** -0.5, 1 if self.whole_graphs else 2)
            shift[1, 0, :features], gain[1, 0, : len(gains)] = moments[0], gains
        return torch.addcmul(rows.new_tensor(-shift * gain), rows, rows.new_tensor(gain))

    def suit(self, views: Tensor) -> None:
        """Before training, take the scale and the quantiles of a fair draw of rows."""
        spread = views.std(dim=1, keepdim=True, correction=0)
        self.centre, self.gain = views.mean(dim=1, keepdim=True), _inverse(spread)
        shares = torch.linspace(0, 1, len(self.knots) + 1, device=views.device)
        quantiles = self._normalised(views)[0].quantile(shares, dim=0)
        self.knots, self.slopes = quantiles[:-1].clone(), _inverse(quantiles.diff(dim=0))

    def forward(self, views: Tensor, base: Tensor) -> Tensor:
        plain, standardised = self._normalised(views)
        pieces = (plain[:, None] - self.knots).mul_(self.slopes).clamp_(0, 1).sub_(0.5)
        logits = [
            self.linear(plain),
            self.standardised(standardised),
            self.network(plain),
            self.piecewise(torch.cat([plain, pieces.flatten(1)], dim=1)),
        ]
        return self._on_base(logits, base)

    def answer(
        self, graph: GraphTensors, fitted: Network, moments: np.ndarray, base: Tensor
    ) -> Tensor:
        runs = (part.split(_ROWS_AT_ONCE) for part in (table_rows(graph, fitted), base))
        answers = [self(self.views(rows, moments), part) for rows, part in zip(*runs, strict=True)]
        return torch.cat(answers, dim=1)

    def _normalised(self, views: Tensor) -> Tensor:
        return (views - self.centre).mul_(self.gain).clamp_(-_FARTHEST, _FARTHEST)


class WideLearners(Learners):
    """Linear models, for words and other features too many to be embedded or spread one by one."""

    KINDS = (Kind("linear", 0.6, 500, 0.7, 1.0), Kind("lasting", 0.9, 2000, 0.5))

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.linear, self.lasting = (
            nn.ParameterDict({k: torch.zeros(*v, classes) for k, v in shapes.items()})
            for shapes in [{"own": (features,), "sent": (features,), "bias": ()}] * 2
        )

    def forward(self, graph: GraphTensors, base: Tensor) -> Tensor:
        own, sent, bias = (
            torch.cat([learner.get_parameter(name) for learner in self.each], dim=-1)
            for name in ("own", "sent", "bias")
        )
        logits = graph.x @ own + neighbourhood(graph.x @ sent, graph.adjacency) + bias
        return self._on_base(list(logits.chunk(len(self.KINDS), dim=1)), base)

    def answer(
        self, graph: GraphTensors, fitted: Network, moments: np.ndarray, base: Tensor
    ) -> Tensor:
        return self(graph, base)


def is_wide(architecture: Architecture) -> bool:
    return architecture.task == "nodes" and architecture.features > MOST_TABLE_COLUMNS


def restored_learners(architecture: Architecture, state: Weights) -> Learners:
    """Raises ValueError if ``state`` is not that of this architecture's learners."""
    classes, width = len(architecture.classes), state.get("centre", torch.empty(0)).numel() // 2
    with torch.device("meta"):
        learners = (
            WideLearners(architecture.features, classes)
            if is_wide(architecture)
            else TableLearners(max(width, 1), classes, architecture.task == "graphs")
        )
    shapes = {name: (value.shape, value.dtype) for name, value in learners.state_dict().items()}
    if shapes != {name: (value.shape, value.dtype) for name, value in state.items()}:
        raise ValueError("the learners' weights have the wrong names, shapes or types")
    learners.load_state_dict(state, assign=True)
    return learners.requires_grad_(False)


def neighbourhood(h: Tensor, adjacency: Adjacency) -> Tensor:
    """The mean of the means one and two hops away. A node that hears from none keeps its own."""
    alone = (adjacency.log_degrees() == 0).to(h.dtype)
    near = adjacency.neighbour_mean(h).addcmul_(alone, h)
    return adjacency.neighbour_mean(near).addcmul_(alone, near).add_(near).mul_(0.5)


@torch.no_grad()
def table_rows(graph: GraphTensors, fitted: Network) -> Tensor:
    """``[N, D]``: a node's features, how they differ from its neighbourhood's, and its degree.

    A whole graph has its nodes' mean features, if they are few, and its hidden vector.
    """
    features = (graph.x if isinstance(graph.x, Tensor) else graph.x.pattern).shape[1]
    if graph.pooling:
        hidden, _ = fitted.hidden_and_logits(graph)
        own = [graph.pooled(dense_copy(graph.x))] if features <= MOST_TABLE_COLUMNS else []
        return torch.cat([*own, hidden], dim=1)
    x = graph.x if isinstance(graph.x, Tensor) else dense_copy(graph.x)
    return torch.cat([x, x - neighbourhood(x, graph.adjacency), graph.adjacency.log_degrees()], 1)


def _inverse(spreads: Tensor) -> Tensor:
    """0 where there is none, so that a column which never varied is not read."""
    return torch.where(spreads > 1e-3, 1 / spreads, 0)
