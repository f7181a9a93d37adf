"""What one objective scores with one backbone and seed, under each protocol."""

from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.objectives import cbas, splits
from benchmarks.papers.runs import measured
from benchmarks.parts import Figures
from benchmarks.worlds import worlds_in
from regraft.adaptation.step import step
from regraft.graphs.graph import Graph
from regraft.graphs.transforms import POOL, transform
from regraft.models.classifier import Classifier
from regraft.models.devices import CPU
from regraft.schemas import Settings
from regraft.training.fit import FitSettings, fit

_DRAWS = 3  # of each shift, since one may leave few test nodes


def _fitted(source: Graph, backbone: str, objective: str, seed: int) -> Classifier:
    return fit([source], FitSettings(backbone, objective=objective, seed=seed)).source.fitted(CPU)


def _accuracy(model: Classifier, graph: Graph) -> float:
    return measured("accuracy", model.log_probabilities(model.architecture.conform(graph)), graph)


def transformed(name: str, backbone: str, objective: str, data: Path, seed: int) -> Figures:
    """GraphMETRO's protocol: the test nodes, under each entry of its pool of transforms."""
    rng = np.random.default_rng(seed)
    split = splits.at_random(worlds_in(data).graph(f"{name}/{name}"), rng)
    model = _fitted(split.source, backbone, objective, seed)
    scores = [
        fmean(_accuracy(model, transform(split.tested, e, rng, False).graph) for _ in range(_DRAWS))
        for e in POOL
    ]
    return {"clean": scores[0], "mean of 14": fmean(scores)}


def held_apart(backbone: str, objective: str, data: Path, seed: int) -> Figures:
    rng = np.random.default_rng(seed)
    cases = {
        "CBAS, covariate": cbas.covariate(rng),
        "CBAS, concept": cbas.concept(rng),
        "Cora by degree": splits.by_degree(worlds_in(data).graph("cora/cora")),
    }
    return {
        name: _accuracy(_fitted(split.source, backbone, objective, seed), split.tested)
        for name, split in cases.items()
    }


def adapted(pair: tuple[str, str], backbone: str, objective: str, data: Path, seed: int) -> Figures:
    source, target = (worlds_in(data).graph(f"citation/{name}") for name in pair)
    bundle = fit([source], FitSettings(backbone, objective=objective, seed=seed))
    outcome = step(bundle.source, bundle.version, (), target, Settings(seed=seed))
    scores = {"frozen": outcome.log_p_before, "auto": outcome.log_p_after}
    return {name: measured("accuracy", log_p, target) for name, log_p in scores.items()}
