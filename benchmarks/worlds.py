"""Pairs of a source and a target, real and generated, and the models fitted on them."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.sparse.linalg import svds
from sklearn.datasets import load_breast_cancer, load_digits

from benchmarks.caching import fitted
from benchmarks.shifts import of_edges, of_nodes
from regraft.graphs.csbm import BlockModel
from regraft.graphs.datasets import DATASETS
from regraft.graphs.edges import simplify_edges
from regraft.graphs.features import compact
from regraft.graphs.formats import from_npz
from regraft.graphs.graph import Graph
from regraft.training.bundle import Bundle
from regraft.training.fit import FitSettings


class Worlds:
    """Graphs by name. ``cora/1`` is a random half of Cora, and ``tabular/1`` a generated draw."""

    def __init__(self, data: Path) -> None:
        self._data = data
        self.graph: Callable[[str], Graph] = cache(self._make)
        self._dataset = cache(lambda name: dict(DATASETS[name](data)))

    def bundle(self, source: str, settings: FitSettings) -> Bundle:
        return fitted(self.graph(source), settings)

    def _make(self, name: str) -> Graph:
        family, _, part = name.partition("/")
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        if family in _GENERATED:
            return drawn(family, np.random.default_rng(int(part)))
        if family == "records":
            return drawn(family, rng)
        if family == "embedded":
            return self._embedded(part)
        if family == "digits":  # edges made from the features, so they add nothing to them
            return of_edges.link_nearest(
                _half(_unlinked(*load_digits(return_X_y=True)), part), neighbours=3
            )
        if family == "tumours":
            return of_edges.link_by_class(
                _half(_unlinked(*load_breast_cancer(return_X_y=True)), part), rng, odds=1.5
            )
        if family == "small":  # like a crawl of a few web sites, whose links join unlike pages
            pages = of_nodes.piece(self.graph(f"citeseer/{part}"), rng, nodes=300)
            return of_edges.link_by_class(pages, rng, odds=0.5)
        if family == "syn-cora":
            return self._syn_cora(part)
        if part.isdigit():
            return _half(self.graph(f"{family}/{family}"), part)
        graph = replace(self._dataset(family)[part], train_mask=None, val_mask=None)
        return simplify_edges(graph, directed=False)

    def _syn_cora(self, homophily: str) -> Graph:
        """All its files hold the same feature rows. The source gets one half, targets the other."""
        graph = from_npz((self._data / "syn-cora" / f"h{homophily}.npz").read_bytes())
        in_source = graph.x @ np.arange(graph.num_features) % 2 == 0
        nodes = np.flatnonzero(in_source == (homophily == "0.90"))
        return simplify_edges(graph, directed=False).subgraph(nodes)

    def _embedded(self, name: str) -> Graph:
        """A citation graph whose words are replaced by 64 dense components of acmv9's."""
        *_, axes = svds(self.graph("citation/acmv9").x, k=64, rng=np.random.default_rng(0))
        graph = self.graph(f"citation/{name}")
        return replace(graph, x=compact(graph.x @ axes.T))


def _half(whole: Graph, part: str) -> Graph:
    """1 and 2 are the halves of one random split, 3 and 4 those of another, and so on."""
    split, side = divmod(int(part) - 1, 2)
    half = np.random.default_rng(split).integers(1, 3, whole.num_nodes) == 1 + side
    return whole.subgraph(np.flatnonzero(half))


def _unlinked(x: np.ndarray, y: np.ndarray) -> Graph:
    return Graph(x=compact(x), edge_index=np.zeros((2, 0), dtype=np.int64), y=y)


def _records(rng: np.random.Generator, nodes: int) -> Graph:
    """Correlated columns, some skewed and some yes-or-no, from which the class follows."""
    fixed = np.random.default_rng(0)
    causes = rng.normal(size=(nodes, 5)) @ fixed.normal(size=(5, 14)) / 2
    causes += rng.normal(size=causes.shape) * 0.7
    risk = causes @ fixed.normal(size=14)
    y = risk / risk.std() + rng.normal(size=len(risk)) * 0.6 > 0.4
    x = np.hstack([50 + 10 * causes[:, :6], np.exp(causes[:, 6:10] / 2), causes[:, 10:] > 0.5])
    return of_edges.link_by_class(_unlinked(x, y.astype(np.int64)), rng, odds=1.5)


# Classes, features, signal, and what differs from a plain block model.
_GENERATED: dict[str, tuple[int, int, float, dict]] = {
    "blocks": (5, 32, 1.2, {}),
    "tabular": (3, 12, 1.6, {"edge_odds": 1.3, "class_shares": (0.5, 0.3, 0.2)}),
    "fraud": (2, 16, 1.5, {"nodes": 5000, "class_shares": (0.98, 0.02)}),
}


def drawn(family: str, rng: np.random.Generator, nodes: int | None = None) -> Graph:
    if family == "records":
        return _records(rng, nodes or 2000)
    classes, features, signal, changes = _GENERATED[family]
    model = BlockModel.random(np.random.default_rng(0), classes, features, signal)
    model = replace(model, **changes)
    return replace(model, nodes=nodes or model.nodes).sample(rng)


worlds_in = cache(Worlds)
