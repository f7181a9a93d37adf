"""Does Ŵ1 follow a frozen GCN's accuracy? Figure 2 of Zhu et al., 2023.

The paper gives no coefficient. It claims that Ŵ1 follows more closely than the central moment
discrepancy (CMD) of the hidden vectors does, so both are measured.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
import torch
from rich.console import RenderableType
from scipy.stats import spearmanr

from benchmarks.caching import fitted
from benchmarks.papers.block_models import FEATURES, STRUCTURE, source_model
from benchmarks.papers.planetoid import load_planetoid
from benchmarks.papers.runs import Run, measured, unchecked_step
from regraft.cli.tables import table
from regraft.graphs.graph import Graph
from regraft.models.classifier import Classifier
from regraft.models.devices import CPU
from regraft.training.bundle import Bundle
from regraft.training.fit import FitSettings

SWEEPS = {"CSBM, p/q from 1 to 10": STRUCTURE, "CSBM, δ from 0.1 to 1": FEATURES}
PUBMED = "PubMed, localised samples"
DISTANCES = ("Ŵ1", "CMD")
_GRAPHS_PER_AMOUNT = 10
_PUBMED_SAMPLES = 40
_NODES_PER_CLASS = 100
_MOMENTS = 5


def measure(data: Path, seed: int) -> Run:
    rng, settings = np.random.default_rng(seed), FitSettings(backbone="gcn", seed=seed)
    run: Run = {}
    model = source_model(rng)
    source = model.sample(rng)
    bundle = fitted(source, settings)
    hidden = _hidden(bundle.source.fitted(CPU), source)
    for row, sweep in SWEEPS.items():
        amounts = sweep.amounts * _GRAPHS_PER_AMOUNT
        targets = (sweep.shift(model, amount, rng).sample(rng) for amount in amounts)
        run |= _correlations(row, bundle, hidden, targets, seed)

    pubmed = load_planetoid(data, "pubmed")
    source = pubmed.as_source(pubmed.standard)
    bundle = fitted(source, settings)
    hidden = _hidden(bundle.source.fitted(CPU), source)[pubmed.standard]
    unseen = pubmed.labelled_on(~(pubmed.standard | pubmed.validation))
    samples = (pubmed.localised(_NODES_PER_CLASS, rng) for _ in range(_PUBMED_SAMPLES))
    return run | _correlations(PUBMED, bundle, hidden, map(unseen.subgraph, samples), seed)


def report(runs: Sequence[Run]) -> list[RenderableType]:
    rows = (
        (row, *(_coefficient([run[row, distance] for run in runs]) for distance in DISTANCES))
        for row in (*SWEEPS, PUBMED)
    )
    return [
        "Spearman's correlation with a frozen GCN's accuracy; -1 is best. The paper gives no "
        "figure, and finds Ŵ1 better than CMD.",
        table(("targets", *DISTANCES), rows),
    ]


def central_moment_discrepancy(one: np.ndarray, other: np.ndarray) -> float:
    """The distances between the means and between the next four central moments, added up."""

    def moments(rows: np.ndarray) -> np.ndarray:
        mean = rows.mean(axis=0)
        return np.stack(
            [mean, *(((rows - mean) ** k).mean(axis=0) for k in range(2, _MOMENTS + 1))]
        )

    return float(np.linalg.norm(moments(one) - moments(other), axis=1).sum())


def _correlations(
    row: str, bundle: Bundle, source_hidden: np.ndarray, targets: Iterable[Graph], seed: int
) -> Run:
    classifier = bundle.source.fitted(CPU)
    accuracies, w1, cmd = [], [], []
    for target in targets:
        outcome = unchecked_step(bundle, target, "none", seed)
        accuracies.append(measured("accuracy", outcome.log_p_before, target))
        w1.append(outcome.report.shift.w1)
        cmd.append(central_moment_discrepancy(source_hidden, _hidden(classifier, target)))
    return {
        (row, distance): float(spearmanr(values, accuracies).statistic)
        for distance, values in zip(DISTANCES, (w1, cmd), strict=True)
    }


@torch.no_grad()
def _hidden(classifier: Classifier, graph: Graph) -> np.ndarray:
    tensors = classifier.prepare(classifier.architecture.conform(graph))
    return classifier.network.hidden_and_logits(tensors)[0].numpy()


def _coefficient(values: Sequence[float]) -> str:
    spread = f" ± {stdev(values):.2f}" if len(values) > 1 else ""
    return f"{fmean(values):+.2f}{spread}"
