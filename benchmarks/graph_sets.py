"""Classifying whole graphs: biased motifs, molecules by scaffold, and streams of motif graphs."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.figures import mean_and_spread
from benchmarks.parallel import run_jobs
from regraft.adaptation.backtest import backtest
from regraft.cli.tables import points, table
from regraft.cli.terminal import show
from regraft.graphs.datasets import DATASETS
from regraft.graphs.graph import Graph, compact, disjoint_union
from regraft.graphs.motifs import drifting_motifs, motif_graphs
from regraft.graphs.sets import chosen_graphs
from regraft.models.devices import CPU
from regraft.schemas import Settings
from regraft.training.bundle import Bundle
from regraft.training.fit import FitSettings, fit

Figures = dict[str, float]

_VIVACE = "regraft.training.objectives.vivace."
# The objective, and the constants of it that an ablation changes.
_TRAININGS: dict[str, tuple[str, dict[str, float]]] = {
    "plain": ("plain", {}),
    "vivace": ("vivace", {}),
    "vivace, no contrast": ("vivace", {"CONTRAST": 0}),
    "vivace, no contrast or weights": ("vivace", {"CONTRAST": 0, "LEAST_PROPENSITY": 1}),
}


def _fitted(source: Graph, training: str, seed: int, **settings: str) -> Bundle:
    objective, changes = _TRAININGS[training]
    with ExitStack() as patches:
        for name, value in changes.items():
            patches.enter_context(patch(_VIVACE + name, value))
        return fit([source], FitSettings(objective=objective, seed=seed, **settings))  # type: ignore[arg-type]


def _motifs(marked: bool, training: str, seed: int) -> Figures:
    rng = np.random.default_rng(seed)
    source = replace(motif_graphs(3600, 0.9, rng, marked)[0], val_mask=np.arange(3600) >= 3000)
    test, bases, in_motif = motif_graphs(1500, 1 / 3, rng, marked)
    model = _fitted(source, training, seed).source.fitted(CPU)
    scaled = model.scale(model.architecture.conform(test))
    is_right = model.answer(scaled).argmax(axis=1) == test.y
    figures = {"accuracy": is_right.mean(), "on other bases": is_right[bases != test.y].mean()}
    if training != "plain":
        figures["mask's ROC-AUC"] = roc_auc_score(
            in_motif, model.edge_mask(scaled, test.edge_index)
        )
    return figures


def _scores(bundle: Bundle, domains: list[Graph], settings: Settings) -> np.ndarray:
    """``[2, domains]``: frozen, and at the end of each domain's turn."""
    source = bundle.source
    named = [(str(at), source.architecture.conform(graph)) for at, graph in enumerate(domains)]
    result = backtest(source, bundle.version, named, [settings], source.metric, CPU)
    return np.array([(d.frozen, d.adapted) for d in result.domains[-len(domains) :]]).T


def _molecules(data: Path | None, name: str, training: str, seed: int) -> Figures:
    splits = dict(DATASETS[name](data))
    bundle = _fitted(splits["train"], training, seed, metric="roc_auc")
    [frozen], [auto] = _scores(bundle, [splits["test"]], Settings(seed=seed))
    unchecked = Settings(method="gconda++", gate="off", seed=seed)
    _, [joint] = _scores(bundle, [splits["test"]], unchecked)
    return {"frozen": frozen, "auto": auto, "gconda++": joint, "least gain": auto - frozen}


def _noisier(graphs: Graph, rng: np.random.Generator) -> Graph:
    return replace(graphs, x=compact(graphs.x + rng.normal(size=graphs.x.shape)))


def _rotated(graphs: Graph, rng: np.random.Generator) -> Graph:
    return replace(graphs, x=compact(graphs.x @ np.linalg.qr(rng.normal(size=(4, 4)))[0]))


def _one_class_gone(graphs: Graph, _rng: np.random.Generator) -> Graph:
    return chosen_graphs(graphs, np.flatnonzero(graphs.y != 0))


def _edges_lost(graphs: Graph, rng: np.random.Generator) -> Graph:
    return graphs.with_edges(rng.random(graphs.num_edges) > 0.1)


def _half_steady(graphs: Graph, rng: np.random.Generator) -> Graph:
    steady = drifting_motifs(int(rng.integers(2**31)), graphs.num_items)["1-steady"]
    return disjoint_union([graphs, steady])


# What happens to each domain besides its drift.
_STREAMS: dict[str, Callable[[Graph, np.random.Generator], Graph]] = {
    "offsets and gains drift": lambda graphs, _rng: graphs,
    "and noise is added": _noisier,
    "and columns are mixed": _rotated,
    "and one class is gone": _one_class_gone,
    "and a tenth of the edges is lost": _edges_lost,
    "but only in half of the graphs": _half_steady,
}


def _streams(seed: int) -> dict[str, Figures]:
    source, *domains = drifting_motifs(seed).values()
    bundle, rng, rows = _fitted(source, "plain", seed), np.random.default_rng(seed), {}
    for name, change in _STREAMS.items():
        frozen, auto = _scores(bundle, [change(d, rng) for d in domains], Settings(seed=seed))
        rows[name] = {
            "frozen": frozen.mean(),
            "auto": auto.mean(),
            "least gain": min(auto - frozen),
        }
    return rows


def _rows(data: Path | None, job: tuple[str, str, str, int]) -> dict[str, Figures]:
    part, kind, training, seed = job
    if part == "streams":
        return _streams(seed)
    if part == "motifs":
        return {f"{kind}: {training}": _motifs(kind == "marked bases", training, seed)}
    return {f"{kind}: {training}": _molecules(data, kind, training, seed)}


_PARTS = {
    "motifs": [(kind, one) for kind in ("equal features", "marked bases") for one in _TRAININGS],
    "molecules": [(name, one) for name in ("bace", "bbbp") for one in ("plain", "vivace")],
    "streams": [("", "plain")],
}


def _cells(columns: list[str], seeds: list[Figures]) -> Iterator[str]:
    for column in columns:
        values = [figures[column] for figures in seeds if column in figures]
        if column == "least gain":
            yield points(min(values))
        else:
            yield mean_and_spread(values) if values else ""


@click.command(help=__doc__)
@click.argument("parts", metavar="[PART]...", nargs=-1, type=click.Choice(list(_PARTS)))
@click.option("--from", "data", type=click.Path(exists=True, path_type=Path), help="The datasets.")
@click.option("--seeds", default=5)
def main(parts: tuple[str, ...], data: Path | None, seeds: int) -> None:
    for part in parts or _PARTS:
        rows: dict[str, list[Figures]] = {}
        jobs = [(part, *case, seed) for case in _PARTS[part] for seed in range(seeds)]
        for found in run_jobs(partial(_rows, data), jobs):
            for name, figures in found.items():
                rows.setdefault(name, []).append(figures)
        columns = list({column: 0 for runs in rows.values() for column in runs[0]})
        show(table((part, *columns), ((n, *_cells(columns, runs)) for n, runs in rows.items())))


if __name__ == "__main__":
    main()
