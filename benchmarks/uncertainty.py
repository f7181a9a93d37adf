"""Estimates, calibration, prediction sets, verdicts and requested labels, on the real streams."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean

import click
import numpy as np
import pandas as pd

from benchmarks.caching import remembered
from benchmarks.command import benchmark
from benchmarks.parallel import run_jobs
from benchmarks.real_runs import (
    REAL_STREAMS,
    REGRAFT,
    Job,
    Labelling,
    real_stream,
    recall,
    run_real,
)
from regraft.adaptation.stream import Stream
from regraft.cli.tables import table
from regraft.cli.terminal import show
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.graphs.sampling import local_order
from regraft.models.devices import CPU
from regraft.schemas import Settings
from regraft.tasks.metrics import change, score
from regraft.uncertainty.postprocessing import Postprocessor

Figures = Mapping[str, list[float]]  # by name, for each period or sample that has one
_SIZES = (30, 100, 300)
_SAMPLES = 10


def _cbpe(data: Path, job: tuple[str, int]) -> Figures:
    """NannyML's estimate of the same answers, with the held-out source nodes as its reference."""
    os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"
    import nannyml

    bundle, _ = real_stream(data, *job)
    run = recall(data, Job(job[0], Labelling(0), REGRAFT, job[1]))
    sample, metric = bundle.source.sample, bundle.source.metric
    assert sample is not None
    known = sample.held_out_labels != NO_LABEL
    log_p = bundle.source.fitted(CPU).log_probabilities(sample.graph)[known]
    classes = range(log_p.shape[1])

    def frame(answers: np.ndarray) -> pd.DataFrame:
        columns = {f"p{c}": np.exp(answers[:, c], dtype=float).clip(max=1) for c in classes}
        return pd.DataFrame({**columns, "said": answers.argmax(axis=1)})

    is_binary = len(classes) == 2
    estimator = nannyml.CBPE(
        metrics=[metric],
        y_pred="said",
        y_pred_proba="p1" if is_binary else {c: f"p{c}" for c in classes},
        y_true="y",
        problem_type="classification_binary" if is_binary else "classification_multiclass",
        chunk_number=1,
    ).fit(frame(log_p).assign(y=sample.held_out_labels[known]))
    errors = []
    for answers, truth in zip(run.answers, run.frozen + run.next, strict=True):
        found = estimator.estimate(frame(answers)).filter(period="analysis").to_df()
        errors.append(abs(found[metric, "value"].iloc[0] - truth))
    return {"error of CBPE": errors}


def _bought(data: Path, is_requested: bool, job: tuple[str, int]) -> Figures:
    """Each period gets 50 requested labels, or 100 random ones, and is then rerun."""
    (bundle, (_, *periods)), rng = real_stream(data, *job), np.random.default_rng(job[1])
    stream, metric = Stream(bundle.source, bundle.version, CPU), bundle.source.metric
    name = "50 requested" if is_requested else "100 random"
    errors, gains, fitted = [], [], bundle.source.fitted(CPU)
    for graph in periods:
        assert graph.y is not None
        after = stream.advance(graph, Settings(seed=job[1])).log_p_after
        rows = (
            stream.request_labels(None, 50) if is_requested else rng.permutation(len(after))[:100]
        )
        classes = np.full(len(after), NO_LABEL)
        classes[rows] = graph.y[rows]
        stream.set_labels(None, replace(stream.held().labels, classes=classes).linked_by(graph))
        found = stream.estimated_score().value if is_requested else score(metric, after, classes)
        errors.append(abs((found or 0.5) - (score(metric, after, graph.y) or 0)))
        hidden = np.where(classes == NO_LABEL, graph.y, NO_LABEL)
        answers = fitted.log_probabilities(graph), stream.rerun().log_p_after
        gains.append(change(*(score(metric, one, hidden) for one in answers)) or 0)
    return {f"{name}: error": errors, f"{name}: gain after the rerun": gains}


def _remembered_bought(data: Path, is_requested: bool, job: tuple[str, int]) -> Figures:
    return remembered(_bought, data, is_requested, job)


def _false_alarms(data: Path, job: tuple[str, int]) -> Figures:
    """Samples of the source's own period: nodes drawn at random, and connected pieces."""
    bundle, (period, *_) = real_stream(data, *job)
    fitted, rng = bundle.source.fitted(CPU), np.random.default_rng(job[1])
    untaught = Postprocessor(False, partial(bundle.source.outlook, fitted, bundle.version.memory))

    def fires(graph: Graph) -> float:
        return float(bool(bundle.source.shift(fitted, fitted.scale(graph), untaught).shifted))

    orders = {
        "random nodes": lambda: rng.permutation(period.num_nodes),
        "connected nodes": lambda: local_order(period, rng),
    }
    return {
        f"shifted, {size} {name}": [
            fires(period.subgraph(np.sort(order()[:size]))) for _ in range(_SAMPLES)
        ]
        for (name, order), size in product(orders.items(), _SIZES)
    }


def _rows(found: Mapping[tuple[str, int], Figures]) -> Iterator[tuple[object, ...]]:
    for name in dict.fromkeys(name for figures in found.values() for name in figures):
        streams = [
            [value for job, one in found.items() if job[0] == s for value in one.get(name, ())]
            for s in REAL_STREAMS
        ]
        means = [fmean(values) if values else None for values in streams]
        means.append(fmean(mean for mean in means if mean is not None))
        means.append(fmean(value for values in streams for value in values))
        yield name, *(mean if mean is None else f"{100 * mean:.1f}" for mean in means)


@benchmark(__doc__)
@click.option("--cbpe", is_flag=True, help="Also run NannyML, which must be installed.")
def main(data: Path, seeds: int, cbpe: bool) -> None:
    jobs, columns = list(product(REAL_STREAMS, range(seeds))), ("", *REAL_STREAMS, "mean", "pooled")
    for labelling in (Labelling(0), Labelling(0.05)):
        runs = run_real(data, [Job(name, labelling, REGRAFT, seed) for name, seed in jobs])
        found = {(job.stream, job.seed): run.figures for job, run in runs.items()}
        show(f"With {labelling} of labels, in percent", table(columns, _rows(found)))
    works = [partial(_false_alarms, data)]
    works += [partial(_remembered_bought, data, is_requested) for is_requested in (True, False)]
    for work in works + [partial(_cbpe, data)] * cbpe:
        show(table(columns, _rows(dict(zip(jobs, run_jobs(work, jobs), strict=True)))))


if __name__ == "__main__":
    main()
