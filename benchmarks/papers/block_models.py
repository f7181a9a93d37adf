"""Gconda on contextual stochastic block models: Tables 4 and 5 of Zhu et al., 2023."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np
from numpy.random import Generator
from rich.console import RenderableType

from benchmarks.caching import fitted
from benchmarks.papers.runs import Run, cell, gain, measured, unchecked_step
from regraft.cli.tables import table
from regraft.graphs.csbm import BlockModel
from regraft.training.fit import FitSettings

METHODS = ("gconda", "gconda++")
COLUMNS = ("none", *METHODS)
_FEATURES = 128
_MOST_DEGREES = 60


def source_model(rng: Generator) -> BlockModel:
    """The paper gives two scales for the noise. Unit noise comes nearer to its frozen figures."""
    mean = rng.normal(scale=_FEATURES**-0.5, size=_FEATURES)
    return BlockModel(np.stack([-mean, mean]), (0.5, 0.5), nodes=128, degree=10, edge_odds=5)


def shift_structure(source: BlockModel, odds: float, _rng: Generator) -> BlockModel:
    return replace(source, edge_odds=odds)


def shift_features(source: BlockModel, delta: float, rng: Generator) -> BlockModel:
    """The means ±μ become (±1 - δ) μ, with μ turned by 60° δ."""
    turned = source.rotated(_MOST_DEGREES * delta, rng).means[1]
    return replace(source, means=np.outer([-1 - delta, 1 - delta], turned))


@dataclass(frozen=True)
class Sweep:
    name: str
    shift: Callable[[BlockModel, float, Generator], BlockModel]
    amounts: tuple[float, ...]
    published_frozen: tuple[float, ...]
    published_adapted: tuple[float, ...]  # the paper does not say by which of the two methods

    def row(self, amount: float) -> str:
        return f"{self.name} = {amount}"


STRUCTURE = Sweep(
    "p/q",
    shift_structure,
    amounts=tuple(range(1, 11)),
    published_frozen=(62.6, 78.7, 87.9, 93.1, 94.9, 97.1, 97.6, 98.8, 98.4, 97.8),
    published_adapted=(68.1, 85.9, 94.7, 96.9, 98.4, 98.9, 99.4, 99.5, 99.7, 99.6),
)
FEATURES = Sweep(
    "δ",
    shift_features,
    amounts=tuple(tenths / 10 for tenths in range(1, 11)),
    published_frozen=(91.5, 89.6, 87.9, 82.9, 80.2, 78.1, 69.1, 61.8, 61.1, 56.8),
    published_adapted=(98.1, 97.8, 98.0, 98.1, 97.4, 96.9, 96.3, 95.3, 95.2, 94.0),
)
SWEEPS = (STRUCTURE, FEATURES)


def measure(_data: Path, seed: int) -> Run:
    rng = np.random.default_rng(seed)
    run: Run = {}
    for sweep in SWEEPS:
        accuracies: dict[str, list[float]] = {method: [] for method in COLUMNS}
        for amount in sweep.amounts:
            model = source_model(rng)  # drawn afresh for each pair, as in the paper
            bundle = fitted(model.sample(rng), FitSettings(backbone="gcn", seed=seed))
            target = sweep.shift(model, amount, rng).sample(rng)
            for method in COLUMNS:
                log_p = unchecked_step(bundle, target, method, seed).log_p_after
                run[sweep.row(amount), method] = measured("roc_auc", log_p, target)
                accuracies[method].append(measured("accuracy", log_p, target))
        for method in COLUMNS:
            run[sweep.name, method] = fmean(run[sweep.row(a), method] for a in sweep.amounts)
            # ROC-AUC hardly sees a translation, which moves the threshold and keeps the order.
            run[f"{sweep.name}, accuracy", method] = fmean(accuracies[method])
    return run


def report(runs: Sequence[Run]) -> list[RenderableType]:
    header = ("", "frozen", *METHODS, "paper, frozen", "paper, adapted")
    rows = [row for sweep in SWEEPS for row in _rows(runs, sweep)]
    return ["Gconda on CSBM: the target's ROC-AUC", table(header, rows)]


def _rows(runs: Sequence[Run], sweep: Sweep) -> list[tuple[str, ...]]:
    def cells(row: str, frozen: float, adapted: float) -> tuple[str, ...]:
        ours = (cell(runs, row, method) for method in COLUMNS)
        return *ours, f"{frozen:.1f}", f"{adapted:.1f}"

    names = map(sweep.row, sweep.amounts)
    published = zip(names, sweep.published_frozen, sweep.published_adapted, strict=True)
    frozen, adapted = fmean(sweep.published_frozen), fmean(sweep.published_adapted)
    gains = (gain(runs, sweep.name, method, over="none") for method in METHODS)
    return [
        *((name, *cells(name, before, after)) for name, before, after in published),
        (f"mean over {sweep.name}", *cells(sweep.name, frozen, adapted)),
        ("its gain", "", *gains, "", f"{adapted - frozen:+.1f}"),
        ("mean accuracy", *(cell(runs, f"{sweep.name}, accuracy", method) for method in COLUMNS)),
    ]
