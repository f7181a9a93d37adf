"""One real stream, tested and then learnt from period by period: by regraft, or by a baseline."""

from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Literal

import numpy as np

from benchmarks.baselines import BASELINES, History
from benchmarks.caching import fitted, remembered
from benchmarks.parallel import run_jobs
from benchmarks.period_runs import period_figures
from regraft.adaptation.backtest import replay, revealed_labels
from regraft.graphs.datasets import DATASETS
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.models.devices import CPU, seeded
from regraft.schemas import Settings
from regraft.tasks.metrics import score
from regraft.training.bundle import Bundle
from regraft.training.fit import FitSettings

REGRAFT = "regraft"
REAL_STREAMS = ("papers", "ratings", "houses", "electricity", "gas")
# Its largest batch with all six gases is the source, and time runs back from there.
BACKWARDS = "gas, backwards"
_FLIPPED = 0.2
_BASELINES_CODE = ("benchmarks/baselines.py", "regraft/training/fit.py", "regraft/graphs/**/*.py")


@dataclass(frozen=True)
class Labelling:
    share: float
    delay: int = 0
    fault: Literal["flipped", "shuffled"] | None = None

    def __str__(self) -> str:
        late = f", {self.delay} periods late" if self.delay else ""
        faults = {None: "", "flipped": ", a fifth flipped", "shuffled": ", one period shuffled"}
        return f"{self.share:.0%}{late}{faults[self.fault]}"


@dataclass(frozen=True)
class Job:
    stream: str
    labelling: Labelling
    method: str
    seed: int


@dataclass(frozen=True)
class Run:
    """By period. Gains are over the fitted model."""

    frozen: np.ndarray
    next: np.ndarray
    own: np.ndarray = field(default_factory=lambda: np.zeros(0))
    answers: list[np.ndarray] = field(default_factory=list)  # that `next` scores
    figures: dict[str, list[float]] = field(default_factory=dict)


def run_real(data: Path, jobs: list[Job]) -> dict[Job, Run]:
    return dict(zip(jobs, run_jobs(partial(recall, data), jobs), strict=True))


@cache
def real_stream(data: Path, name: str, seed: int) -> tuple[Bundle, list[Graph]]:
    """The fitted model, and the source with the periods after it."""
    graphs = list(dict(DATASETS[name.partition(",")[0]](data)).values())
    if name.endswith("backwards"):
        graphs = graphs[4::-1] if name == BACKWARDS else graphs[::-1]
    settings = FitSettings(seed=seed, metric="roc_auc" if "ratings" in name else "accuracy")
    bundle = fitted(graphs[0], settings)
    return bundle, list(map(bundle.source.architecture.conform, graphs))


def recall(data: Path, job: Job) -> Run:
    if job.method == REGRAFT:
        return remembered(run_job, data, job)
    return remembered(run_job, data, job, code=_BASELINES_CODE)


def run_job(data: Path, job: Job) -> Run:
    bundle, (source, *periods) = real_stream(data, job.stream, job.seed)
    model, labelling = bundle.source.fitted(CPU), job.labelling
    revealed = revealed_labels(periods, labelling.share, job.seed)
    revealed = _spoilt(revealed, job, len(model.architecture.classes))

    def scores(answers: list[np.ndarray]) -> np.ndarray:
        pairs = zip(answers, (graph.y for graph in periods), strict=True)
        return np.array([score(bundle.source.metric, a, y) for a, y in pairs if y is not None])

    frozen = scores(list(map(model.log_probabilities, periods)))
    if job.method != REGRAFT:
        shown = [replace(model.scale(g), y=y) for g, y in zip(periods, revealed, strict=True)]
        with seeded(job.seed, CPU):
            history = History(model, model.scale(source), shown, labelling.delay)
            return Run(frozen, scores(list(BASELINES[job.method](history))) - frozen)
    start, settings = (bundle.source, bundle.version), Settings(seed=job.seed)
    turns = list(replay(*start, periods, settings, revealed, labelling.delay, CPU))
    before, after = [t.outcome.log_p_before for t in turns], [t.outcome.log_p_after for t in turns]
    truths = [graph.y for graph in periods if graph.y is not None]
    figures = period_figures(bundle.source.calibration.summary, turns, truths, revealed)
    return Run(frozen, scores(before) - frozen, scores(after) - frozen, before, figures)


def _spoilt(revealed: list[np.ndarray], job: Job, classes: int) -> list[np.ndarray]:
    """The first period is the one to be shuffled, since no record can yet warn of its harm."""
    rng, spoilt = np.random.default_rng(job.seed), [labels.copy() for labels in revealed]
    for at, labels in enumerate(spoilt):
        given = np.flatnonzero(labels != NO_LABEL)
        if job.labelling.fault == "flipped":
            wrong = given[rng.random(len(given)) < _FLIPPED]
            labels[wrong] = (labels[wrong] + rng.integers(1, classes, len(wrong))) % classes
        elif job.labelling.fault == "shuffled" and at == 0:
            labels[given] = rng.permutation(labels[given])
    return spoilt
