"""What edge features, types and missing values gain or cost."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.command import data_option
from benchmarks.figures import mean_and_spread
from benchmarks.richer import generated
from benchmarks.richer.peers import trained_peer
from regraft.cli.tables import table
from regraft.cli.terminal import show
from regraft.graphs.datasets import DATASETS
from regraft.graphs.edges import adjacency_matrix
from regraft.graphs.features import compact
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.models.devices import CPU
from regraft.schemas import Metric
from regraft.tasks.metrics import accuracy, score
from regraft.training.fit import FitSettings, fit

_NODES, _BLANKED = 5000, 0.2
_TABLES = ("ratings", "houses", "electricity", "gas")
_Answer = Callable[[Graph], np.ndarray]


def _ours(
    source: Graph, settings: FitSettings, on_epoch: Callable[[], None] = lambda: None
) -> _Answer:
    model = fit([source], settings, on_epoch=on_epoch).source.fitted(CPU)
    return lambda graph: model.log_probabilities(model.architecture.conform(graph))


def _scored(answer: _Answer, metric: Metric, graphs: list[Graph]) -> float:
    return float(np.mean([score(metric, answer(g), np.asarray(g.y)) or 0 for g in graphs]))


def beside_pyg(_data: Path, seeds: int) -> Iterator[tuple[str, ...]]:
    yield "the class shows in", "regraft", "PyG", "training, times as fast", "the whole of fit"
    _ours(generated.edge_types(200, 0), FitSettings())  # so that no import is timed
    for make in (generated.edge_features, generated.edge_types, generated.related_classes):
        runs = []
        for seed in range(seeds):
            source, later, times = (
                make(_NODES, seed),
                make(_NODES, seed + 100),
                [time.process_time()],
            )
            ours = _ours(source, FitSettings(seed=seed), partial(_note_time, times))
            fitted, peer = time.process_time(), trained_peer(source, seed)
            theirs, y = time.process_time() - fitted, np.asarray(later.y)
            scores = accuracy(ours(later).argmax(axis=1), y), accuracy(peer.answer(later), y)
            runs.append((*scores, theirs / (times[-1] - times[0]), theirs / (fitted - times[0])))
        *both, training, whole = np.transpose(runs).tolist()
        yield (
            make.__name__,
            *map(mean_and_spread, both),
            *(f"{np.mean(t):.1f}" for t in (training, whole)),
        )


def _note_time(times: list[float]) -> None:
    times.append(time.process_time())


def edge_features(data: Path, seeds: int) -> Iterator[tuple[str, ...]]:
    yield "ROC-AUC", "without edge features", "with them"
    for name, directed in (("ratings", False), ("ratings", True), ("bace", False)):
        source, *later = dict(DATASETS[name](data)).values()
        later, cells = later if name == "ratings" else later[-1:], []
        for given in (replace(source, edge_attr=None, edge_feature_names=None), source):
            settings = (
                FitSettings(seed=s, metric="roc_auc", directed=directed) for s in range(seeds)
            )
            cells.append(
                mean_and_spread([_scored(_ours(given, s), "roc_auc", later) for s in settings])
            )
        yield name + ", directed" * directed, *cells


def _trees(source: Graph, settings: FitSettings) -> _Answer:
    """On a node's features, and the mean of those that its neighbours have."""

    def rows(graph: Graph) -> np.ndarray:
        links, x = adjacency_matrix(graph, directed=False), _dense(graph)
        with np.errstate(invalid="ignore"):
            return np.hstack([x, (links @ np.nan_to_num(x)) / (links @ ~np.isnan(x))])

    y = np.asarray(source.y)
    trees = HistGradientBoostingClassifier(random_state=settings.seed, early_stopping=True)
    trees.fit(rows(source)[y != NO_LABEL], y[y != NO_LABEL])
    return lambda graph: np.log(trees.predict_proba(rows(graph)) + 1e-12)


def _dense(graph: Graph) -> np.ndarray:
    return graph.x if isinstance(graph.x, np.ndarray) else graph.x.toarray()


def _blanked(graph: Graph, rng: np.random.Generator) -> Graph:
    return replace(
        graph, x=compact(np.where(rng.random(graph.x.shape) < _BLANKED, np.nan, _dense(graph)))
    )


def gaps(data: Path, seeds: int) -> Iterator[tuple[str, ...]]:
    yield "stream", "model", "whole", "all blanked", "only later periods blanked"
    for name in _TABLES:
        graphs = [
            replace(g, edge_attr=None, edge_feature_names=None) for _, g in DATASETS[name](data)
        ]
        metric: Metric = "roc_auc" if name == "ratings" else "accuracy"
        for model, train in (("regraft", _ours), ("trees", _trees)):
            runs = []
            for seed in range(seeds):
                rng = np.random.default_rng(seed)
                source, *later = (_blanked(graph, rng) for graph in graphs)
                settings = FitSettings(seed=seed, metric=metric, missing="allow")
                whole, gappy = train(graphs[0], settings), train(source, settings)
                usual = _scored(whole, metric, graphs[1:])
                runs.append(
                    [usual, *(_scored(one, metric, later) - usual for one in (gappy, whole))]
                )
            usuals, *changes = np.transpose(runs).tolist()
            yield (
                name,
                model,
                mean_and_spread(usuals),
                *(mean_and_spread(c, signed=True) for c in changes),
            )


_TABLES_SHOWN = {make.__name__: make for make in (beside_pyg, edge_features, gaps)}


@click.command(help=__doc__)
@data_option
@click.option("--seeds", default=3)
@click.argument("names", nargs=-1, type=click.Choice(list(_TABLES_SHOWN)))
def main(data: Path, seeds: int, names: tuple[str, ...]) -> None:
    for name in names or _TABLES_SHOWN:
        columns, *rows = _TABLES_SHOWN[name](data, seeds)
        show(table(columns, rows))


if __name__ == "__main__":
    main()
