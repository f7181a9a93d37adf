"""Gconda where the labelled nodes are a local sample: Table 1 of Zhu et al., 2023."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import RenderableType

from benchmarks.caching import fitted
from benchmarks.papers.planetoid import load_planetoid
from benchmarks.papers.runs import Run, cell, gain, measured, unchecked_step
from regraft.cli.tables import table
from regraft.schemas import Metric, metric_name
from regraft.training.fit import FitSettings

DATASETS = ("Cora", "CiteSeer", "PubMed")
METHODS = ("gconda", "gconda++")
METRICS: tuple[Metric, ...] = ("accuracy", "macro_f1")  # micro-F1 is accuracy
COLUMNS = ("unbiased", "frozen", *METHODS)
PUBLISHED = {
    ("Cora", "accuracy"): (80.8, 71.3, 71.7, 72.6),
    ("Cora", "macro_f1"): (80.1, 69.2, 70.2, 70.7),
    ("CiteSeer", "accuracy"): (70.2, 63.4, 65.3, 65.6),
    ("CiteSeer", "macro_f1"): (66.8, 61.2, 63.3, 63.5),
    ("PubMed", "accuracy"): (79.7, 63.4, 71.5, 73.0),
    ("PubMed", "macro_f1"): (78.8, 58.7, 70.4, 71.9),
}


def measure(data: Path, seed: int) -> Run:
    """Each seed has its own biased sample. The domain is the source's own graph, whole."""
    run: Run = {}
    for name in DATASETS:
        dataset = load_planetoid(data, name.lower())
        sample, settings = dataset.biased(seed), FitSettings(backbone="appnp", seed=seed)
        unbiased = fitted(dataset.as_source(dataset.standard), settings)
        biased = fitted(dataset.as_source(sample), settings)
        # As published, only a biased Cora is scored on all the nodes that `fit` did not see.
        scored = ~(sample | dataset.validation) if name == "Cora" else dataset.test
        trials = {
            "unbiased": (unbiased, "none", dataset.test),
            "frozen": (biased, "none", scored),
            **{method: (biased, method, scored) for method in METHODS},
        }
        for column, (bundle, method, nodes) in trials.items():
            log_p = unchecked_step(bundle, dataset.graph, method, seed).log_p_after
            for metric in METRICS:
                run[_row(name, metric), column] = measured(
                    metric, log_p, dataset.labelled_on(nodes)
                )
    return run


def report(runs: Sequence[Run]) -> list[RenderableType]:
    rows = []
    for name in DATASETS:
        for metric in METRICS:
            row, published = _row(name, metric), PUBLISHED[name, metric]
            gains = (gain(runs, row, method, over="frozen") for method in METHODS)
            _, frozen, *adapted = published
            rows += [
                (row, *(cell(runs, row, column) for column in COLUMNS), *gains),
                ("  the paper", *map(str, published), *(f"{a - frozen:+.1f}" for a in adapted)),
            ]
    columns = ("", *COLUMNS, *(f"gain, {method}" for method in METHODS))
    return ["Gconda on biased splits", table(columns, rows)]


def _row(name: str, metric: Metric) -> str:
    return f"{name}, {metric_name(metric)}"
