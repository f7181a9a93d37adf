"""Would adaptation have helped? Labelled graphs are streamed without their labels, then scored."""

from collections.abc import Callable, Sequence
from statistics import fmean, stdev

import numpy as np
import torch

from regraft.adaptation.state import Source, Version
from regraft.adaptation.stream import Stream
from regraft.diagnostics.scores import RANKING_METRICS, average_forgetting, mean_of_known, score
from regraft.errors import InvalidGraphError
from regraft.graphs import fields
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.schemas import SOURCE, Metric, Report, Settings, metric_name


class DomainScores(Report):
    """Means over the seeds."""

    name: str
    frozen: float
    adapted: float  # at the end of the domain's own turn
    final: float  # at the end of the stream
    adapted_runs: int  # for how many seeds the domain made a new version


class Backtest(Report):
    method: str
    gate: str
    class_mix: str
    seeds: int
    metric: Metric
    domains: list[DomainScores]
    frozen_average_performance: float
    average_performance: float
    average_performance_deviation: float | None  # over the seeds
    average_forgetting: float | None


def scoring_labels(graph: Graph, classes: int, metric: Metric) -> np.ndarray:
    if graph.y is None or (graph.y == NO_LABEL).all():
        raise InvalidGraphError("y: the graph has no labels to be scored against")
    if metric in RANKING_METRICS and len(np.unique(graph.y[graph.y != NO_LABEL])) < 2:
        raise InvalidGraphError(
            f"y: {metric_name(metric)} needs labels of two classes; choose another --metric"
        )
    rule = f"the model's classes run from 0 to {classes - 1}"
    return fields.within("y", graph.y, NO_LABEL, classes - 1, rule)


def backtest(
    source: Source,
    version: Version,
    domains: Sequence[tuple[str, Graph]],
    runs: Sequence[Settings],
    metric: Metric,
    device: torch.device,
    on_domain: Callable[[], None] = lambda: None,
) -> Backtest:
    """``domains`` are conformed graphs. ``runs`` differ only in their seeds."""
    classes = len(source.architecture.classes)
    cases = [(name, graph, scoring_labels(graph, classes, metric)) for name, graph in domains]
    if (sample := source.sample) and (
        metric not in RANKING_METRICS or len(set(sample.held_out_labels) - {NO_LABEL}) > 1
    ):
        cases.insert(0, (SOURCE, sample.graph, sample.held_out_labels))
    first_domain = len(cases) - len(domains)

    def scores_of(scored: Version, among: slice) -> list[float]:
        classifier = source.classifier(scored, device)
        return [
            score(metric, classifier.log_probabilities(graph), labels) or 0
            for _, graph, labels in cases[among]
        ]

    frozen = scores_of(version, slice(None))
    adapted, final, adapted_runs = [], [], [0] * len(cases)
    for settings in runs:
        stream, scores = Stream(source, version, device), frozen[:first_domain]
        for at, (_, graph) in enumerate(domains, start=first_domain):
            adapted_runs[at] += stream.advance(graph, settings).version is not None
            scores += scores_of(stream.version, slice(at, at + 1))
            on_domain()
        adapted.append(scores)
        final.append(scores_of(stream.version, slice(None)))

    performances = [fmean(scores) for scores in final]
    return Backtest(
        method=runs[0].method,
        gate=runs[0].gate,
        class_mix=runs[0].class_mix,
        seeds=len(runs),
        metric=metric,
        domains=[
            DomainScores(
                name=name,
                frozen=frozen[at],
                adapted=fmean(scores[at] for scores in adapted),
                final=fmean(scores[at] for scores in final),
                adapted_runs=adapted_runs[at],
            )
            for at, (name, _, _) in enumerate(cases)
        ],
        frozen_average_performance=fmean(frozen),
        average_performance=fmean(performances),
        average_performance_deviation=stdev(performances) if len(runs) > 1 else None,
        average_forgetting=mean_of_known(list(map(average_forgetting, adapted, final))),
    )
