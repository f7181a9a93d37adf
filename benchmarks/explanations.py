"""Whether the inputs that `explain` ranks first matter more than others, and how long it takes.

Five inputs are removed from the whole graph, and `predict` is asked again. A feature value is
removed by setting it to its baseline, and an edge by deleting it. Times are process time.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import torch
from scipy import sparse
from scipy.special import logit

from benchmarks.caching import fitted
from benchmarks.command import data_option, exit_by_targets
from benchmarks.richer import generated
from regraft.api.model import Model
from regraft.cli.tables import percent, table
from regraft.cli.terminal import show
from regraft.explanation.removal import Input, baselines, without
from regraft.explanation.schemas import EdgeEffect, Explanation, FeatureEffect
from regraft.graphs.csbm import BlockModel
from regraft.graphs.datasets import DATASETS
from regraft.graphs.features import compact
from regraft.graphs.graph import NO_TYPE, Graph
from regraft.graphs.motifs import drifting_motifs
from regraft.graphs.sets import chosen_graphs
from regraft.models.devices import CPU
from regraft.training.bundle import Bundle
from regraft.training.fit import FitSettings

REMOVED = 5
_TIMES_AS_MUCH = 3
_SURE = 0.9999  # beyond it, a float32 probability is too coarse for its log-odds
_FEWEST_NODES = {"papers": 60}  # many have no edge and few words, so a few would mislead
_LARGE = 10_000
_WORDS, _WORDS_PER_NODE = 5000, 40


class Trial(NamedTuple):
    """Falls in the probability of the class, on removing five inputs."""

    first: float
    nearby: float  # at random, among the values and edges of the node and its direct neighbours
    own: float  # at random, among its own values and edges
    inputs: float  # how many there are nearby
    error: float  # relative, of the strongest effect that is only estimated; NaN with none
    seconds: float


def trials(model: Model, graph: Graph, count: int, draws: int = 3) -> list[Trial]:
    """Of ``count`` nodes or graphs, drawn at random."""
    bundle, rng = Bundle.from_bytes(model.to_bytes()), np.random.default_rng(0)
    graph = bundle.source.architecture.conform(graph.without_labels())
    graph = replace(graph, node_ids=None, graph_ids=None)
    served, classifier = model.predict(graph), bundle.source.classifier(bundle.version, CPU)
    domain = served.domain or "source"  # or removing inputs might change the correction too
    usual = baselines(classifier, classifier.profile_named(domain), graph)

    def probability(item: int, inputs: Sequence[Input]) -> float:
        found = model.predict(_without(graph, inputs, usual), domain=domain)
        return float(found.probabilities[item, served.labels[item]])

    def at_random(item: int, inputs: list[Input]) -> float:
        picks = (rng.permutation(len(inputs))[:REMOVED] for _ in range(draws))
        return float(np.mean([probability(item, [inputs[at] for at in pick]) for pick in picks]))

    def error(item: int, found: Explanation) -> float:
        for one in (one for one in found.inputs() if not one.exact and found.probability < _SURE):
            effect = logit(found.probability) - logit(probability(item, _located(graph, [one])))
            return float(abs(one.effect - effect) / max(abs(effect), abs(one.effect)))
        return np.nan

    def trial(item: int) -> Trial:
        began = time.process_time()
        found = model.explain(graph, item)
        seconds, first = time.process_time() - began, _located(graph, found.inputs()[:REMOVED])
        nearby, own = (_inputs_around(graph, item, hops, usual) for hops in (1, 0))
        left = probability(item, first), at_random(item, nearby), at_random(item, own)
        before = served.probabilities[item, served.labels[item]]
        return Trial._make([*(before - left), len(nearby), error(item, found), seconds])

    return list(map(trial, rng.choice(graph.ids, count, replace=False).tolist()))


def _located(graph: Graph, listed: Sequence[FeatureEffect | EdgeEffect]) -> list[Input]:
    inputs: list[Input] = []
    for one in listed:
        if isinstance(one, FeatureEffect):
            inputs.append(Input("feature", int(one.node), one.column))
        else:
            inputs.append(next(edge for edge in _edges_like(graph, one) if edge not in inputs))
    return inputs


def _edges_like(graph: Graph, listed: EdgeEffect) -> list[Input]:
    """Parallel edges are told apart by what the explanation says of them."""
    fits = np.equal(graph.edge_index.T, [listed.source, listed.target]).all(axis=1)
    if graph.edge_type is not None and (names := graph.edge_type_names):
        fits &= graph.edge_type == (names.index(listed.type) if listed.type else NO_TYPE)
    if graph.edge_attr is not None:
        fits &= (graph.edge_attr == np.array([*listed.features.values()], np.float32)).all(axis=1)
    return [Input("edge", at) for at in np.flatnonzero(fits).tolist()]


def _inputs_around(graph: Graph, item: int, hops: int, usual: np.ndarray) -> list[Input]:
    """Values that are there and differ from their baselines, and the edges at those nodes."""
    ends = graph.edge_index
    if graph.batch is not None:
        nodes = np.flatnonzero(graph.batch == item)
    else:
        nodes = np.union1d([item], ends[:, (ends == item).any(axis=0) & bool(hops)])
    rows, columns = np.nonzero(np.abs(sparse.csr_array(graph.x[nodes]).toarray() - usual) > 0)
    edges = np.flatnonzero(np.isin(ends, nodes).any(axis=0))
    values = [Input("feature", *cell) for cell in np.column_stack([nodes[rows], columns]).tolist()]
    return values + [Input("edge", at) for at in edges.tolist()]


def _without(graph: Graph, inputs: Sequence[Input], usual: np.ndarray) -> Graph:
    for one in sorted(inputs, reverse=True):  # so that no edge's position has moved
        graph = without(graph, one, usual)
    return graph


def _model(source: Graph, multigraph: bool = False) -> Model:
    return Model(fitted(source, FitSettings(multigraph=multigraph)), CPU)


def _taught(model: Model, domain: Graph) -> Model:
    """It has adapted to the domain, and has learnt from a tenth of its labels."""
    assert domain.y is not None
    model.adapt(domain)
    rows = np.random.default_rng(0).permutation(domain.num_nodes)[: domain.num_nodes // 10]
    model.add_labels(domain.y[rows], ids=domain.ids[rows])
    model.rerun()
    return model


def _with_words(graph: Graph, rng: np.random.Generator) -> Graph:
    """A fifth of a node's words are those of its class."""
    assert graph.y is not None
    rows = np.repeat(np.arange(graph.num_nodes), _WORDS_PER_NODE)
    of_class = 100 * graph.y[rows] + rng.integers(100, size=len(rows))
    words = np.where(rng.random(len(rows)) < 0.2, of_class, rng.integers(_WORDS, size=len(rows)))
    counts = sparse.csr_array((np.ones(len(rows)), (rows, words)), (graph.num_nodes, _WORDS))
    return replace(graph, x=compact(counts))


def _dense(taught: bool = False) -> tuple[Model, Graph]:
    world = replace(BlockModel.random(rng := np.random.default_rng(0)), nodes=1000)
    model = _model(world.sample(rng))
    if taught:
        world = world.rotated(40, rng).translated(0.5)
        model = _taught(model, world.sample(rng))
    return model, replace(world, nodes=_LARGE).sample(rng)


def _words() -> tuple[Model, Graph]:
    world = replace(BlockModel.random(rng := np.random.default_rng(0)), nodes=1000, edge_odds=6)
    source, large = world.sample(rng), replace(world, nodes=_LARGE).sample(rng)
    return _model(_with_words(source, rng)), _with_words(large, rng)


def _motifs() -> tuple[Model, Graph]:
    stream = drifting_motifs(count=80)
    return _model(stream["source"]), chosen_graphs(stream["2-drifted"], np.arange(50))


def _real(data: Path, name: str, period: int = 1) -> tuple[Model, Graph]:
    """Fitted on the source, and explained on a later period."""
    graphs = list(dict(DATASETS[name](data)).values())
    return _model(graphs[0]), graphs[period]


def _cases(data: Path) -> Iterator[tuple[str, Callable[[], tuple[Model, Graph]]]]:
    yield "dense", _dense
    yield "dense, taught", partial(_dense, taught=True)
    yield "words", _words
    payments, typed = generated.payments, generated.edge_types
    yield "payments", lambda: (_model(payments(800, 0), multigraph=True), payments(8000, 1))
    yield "edge types", lambda: (_model(typed(1000, 0)), typed(2000, 1))
    yield "motifs", _motifs
    for name in ("papers", "ratings", "houses", "electricity", "gas"):
        yield name, partial(_real, data, name)
    yield "papers, last", partial(_real, data, "papers", -1)


@click.command(help=__doc__)
@data_option
@click.option("--nodes", "count", default=8, help="How many to explain in each graph.")
@click.option("--only", multiple=True, help="The name of a case. Repeatable.")
def main(data: Path, count: int, only: tuple[str, ...]) -> None:
    torch.set_num_threads(1)
    rows, targets, slowest = [], {}, 0.0
    for name, make in _cases(data):
        if only and name not in only:
            continue
        model, graph = make()
        found = trials(model, graph, max(count, _FEWEST_NODES.get(name, 0)))
        first, nearby, own, inputs, errors, seconds = np.transpose(found)
        target = f"{name}: the first five count {_TIMES_AS_MUCH} times as much as five nearby"
        targets[target] = first.mean() >= _TIMES_AS_MUCH * abs(nearby.mean())
        slowest, errors = max(slowest, seconds.max()), errors[~np.isnan(errors)]
        sizes = graph.num_nodes, graph.num_features, round(np.median(inputs))
        falls = (percent(fall.mean()) for fall in (first, nearby, own))
        error = f"{np.median(errors):.0%}" if len(errors) else None
        rows.append(
            (name, *sizes, *falls, error, f"{np.median(seconds):.2f}", f"{seconds.max():.2f}")
        )
    columns = "case", "nodes", "features", "inputs nearby", "first five", "five nearby", "five own"
    show(table((*columns, "estimate's error", "median s", "most s"), rows))
    exit_by_targets(targets | {"each explanation takes under a second": slowest < 1})


if __name__ == "__main__":
    main()
