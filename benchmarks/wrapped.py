"""`auto` on modules that were trained elsewhere, over the safety cases with few features."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout
from torch_geometric import nn as pyg

import regraft
from benchmarks.cases import Case, cases_for
from benchmarks.command import benchmark
from benchmarks.parallel import run_jobs
from benchmarks.safety import HARM
from benchmarks.worlds import worlds_in
from regraft.cli.tables import points, table
from regraft.cli.terminal import show
from regraft.graphs.features import dense_columns
from regraft.graphs.graph import Graph
from regraft.models.devices import CPU, seeded
from regraft.training.split import split_source

_NARROW = ("embedded", "digits", "tumours", "records", "blocks", "tabular", "fraud")
_HIDDEN = 64
_EPOCHS = 150


class Normalised(nn.Module):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.features, self.classes = features, classes
        self.first, self.last = pyg.SAGEConv(features, _HIDDEN), pyg.GCNConv(_HIDDEN, classes)
        self.entry, self.norm = nn.BatchNorm1d(features), nn.BatchNorm1d(_HIDDEN)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        hidden = self.norm(self.first(self.entry(x), edge_index)).relu()
        return self.last(dropout(hidden, 0.5, self.training), edge_index)


def _stock(kind: Callable[..., nn.Module], features: int, classes: int) -> nn.Module:
    return kind(features, _HIDDEN, 2, classes, dropout=0.5)


MODULES: dict[str, Callable[[int, int], nn.Module]] = {
    "GCN": partial(_stock, pyg.GCN),
    "GraphSAGE": partial(_stock, pyg.GraphSAGE),
    "GAT": partial(_stock, partial(pyg.GAT, heads=4)),
    "GIN": partial(_stock, partial(pyg.GIN, norm="batch_norm")),
    "own class with BatchNorm": Normalised,
}


@dataclass(frozen=True)
class Run:
    module: str
    case: str
    gain: float
    gain_of_weights: float  # loaded back into the module, and so without corrections
    estimate_error: float


def _inputs(graph: Graph) -> tuple[Tensor, Tensor]:
    x = dense_columns(graph.x, np.arange(graph.num_features))
    return torch.tensor(x), torch.tensor(np.hstack([graph.edge_index, graph.edge_index[::-1]]))


def _trained(name: str, source: Graph) -> nn.Module:
    """As PyG's examples do: Adam on the raw columns, keeping the best epoch on held-out nodes."""
    inputs, y = _inputs(source), torch.tensor(source.y)
    module, best, lowest = MODULES[name](source.num_features, int(y.max()) + 1), {}, np.inf
    optimiser = torch.optim.Adam(module.parameters(), 0.01, weight_decay=5e-4)
    for _ in range(_EPOCHS):
        optimiser.zero_grad()
        cross_entropy(module.train()(*inputs)[source.train_mask], y[source.train_mask]).backward()
        optimiser.step()
        with torch.no_grad():
            loss = cross_entropy(module.eval()(*inputs)[source.val_mask], y[source.val_mask]).item()
        if loss < lowest:
            best, lowest = {k: v.clone() for k, v in module.state_dict().items()}, loss
    module.load_state_dict(best)
    return module


def _run_source(data: Path, job: tuple[str, int, list[Case]]) -> list[Run]:
    (name, seed, cases), worlds, runs = job, worlds_in(data), []
    source = split_source([worlds.graph(cases[0].source)], np.random.default_rng(seed))
    with seeded(seed, CPU):
        module = _trained(name, source)
    bundle = regraft.wrap(module, source, seed=seed, device="cpu").to_bytes()
    for case in cases:
        model, target = regraft.load(bundle, device="cpu"), case.target(worlds, seed)
        frozen = (model.predict(target).labels == target.y).mean()
        report = model.adapt(replace(target, y=None), seed=seed)
        served = (model.predict(target).labels == target.y).mean()
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            module.load_state_dict(model.state_dict())
            alone = (module(*_inputs(target)).argmax(dim=1).numpy() == target.y).mean()
        error = abs(report.estimated_accuracy_after.value - served)
        runs.append(Run(name, f"{case.name}, seed {seed}", served - frozen, alone - frozen, error))
    return runs


def _summary(name: str, runs: list[Run]) -> tuple[object, ...]:
    gains, of_weights = [r.gain for r in runs], [r.gain_of_weights for r in runs]
    return (
        *(name, len(runs), points(fmean(gains)), points(min(gains))),
        sum(gain < HARM for gain in gains),
        *(points(fmean(of_weights)), points(min(of_weights))),
        f"{100 * fmean(run.estimate_error for run in runs):.1f}",
    )


@benchmark(__doc__)
def main(data: Path, seeds: int) -> None:
    cases = [case for case in cases_for(quick=seeds == 1) if case.source.startswith(_NARROW)]
    jobs = [
        (name, seed, [case for case in cases if case.source == source])
        for source in dict.fromkeys(case.source for case in cases)
        for name in MODULES
        for seed in range(seeds)
    ]
    runs = list(chain.from_iterable(run_jobs(partial(_run_source, data), jobs)))
    columns = (
        "module",
        "runs",
        "gain",
        "worst",
        "under -1",
        "weights alone",
        "worst",
        "estimate off",
    )
    show(
        table(columns, (_summary(n, [r for r in runs if r.module == n]) for n in MODULES)),
        *(f"Harm: {r.module}, {r.case}: {points(r.gain)}" for r in runs if r.gain < HARM),
    )


if __name__ == "__main__":
    main()
