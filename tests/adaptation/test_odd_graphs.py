"""Whatever passes validation must fit, adapt and report, with finite figures."""

import numpy as np
import pytest

from regraft.adaptation.stream import Stream
from regraft.graphs.features import compact
from regraft.graphs.graph import Graph
from regraft.memory import generator
from regraft.models.backbones import BACKBONES
from regraft.models.devices import CPU
from regraft.schemas import Settings
from regraft.training import fit as training
from regraft.training.bundle import Bundle
from regraft.training.fit import FitSettings, fit
from tests.support import HALF_THE_WORDS, METRICS, papers, predicted, score

FEATURES = {
    "noise": lambda rng, shape: rng.normal(size=shape),
    "zeros": lambda rng, shape: np.zeros(shape),
    "constant": lambda rng, shape: np.full(shape, 7),
    "rare words": lambda rng, shape: rng.random(shape) < 0.1,
    "vast and tiny": lambda rng, shape: rng.choice([-3e38, 1e-44, 0, 3e38], shape),
}


def odd_graph(rng, kind, nodes, columns):
    edges = rng.integers(nodes, size=(2, rng.choice([0, 1, 8 * nodes])))
    y = np.resize([0, 0, 3, 3, 1, -1, 0, 3, 0, 3, 0, 3], nodes)  # class 2 is absent
    return Graph(compact(FEATURES[kind](rng, (nodes, columns))), edges, y=y)


@pytest.mark.parametrize("kind", FEATURES)
@pytest.mark.parametrize(("nodes", "columns"), [(5, 1), (200, 30)])
def test_odd_sources_and_domains(monkeypatch, kind, nodes, columns):
    monkeypatch.setattr(training, "MOST_EPOCHS", 15)
    monkeypatch.setattr(generator, "STEPS", 2)
    rng = np.random.default_rng([nodes, len(kind)])
    backbone, directed = str(rng.choice(list(BACKBONES))), bool(rng.integers(2))
    settings = FitSettings(backbone, directed=directed, metric=METRICS[list(FEATURES).index(kind)])
    bundle = Bundle.from_bytes(fit([odd_graph(rng, kind, nodes, columns)], settings).to_bytes())
    stream = Stream(bundle.source, bundle.version, CPU)
    for turn, other in enumerate(FEATURES):
        domain = odd_graph(rng, other, rng.choice([1, 2, 60]), columns)
        report = stream.advance(domain, Settings(gate="off" if turn % 2 else "on")).report
        estimate = report.estimated_accuracy_after
        assert 0 <= estimate.low <= estimate.value <= estimate.high <= 1 and report.shift.w1 >= 0
    reopened = Bundle.from_bytes(Bundle(bundle.source, stream.version).to_bytes())
    assert np.isfinite(predicted(reopened.source, reopened.version, domain)).all()


def test_sparse_words_adapt_when_half_the_vocabulary_is_lost():
    bundle = fit([papers(0)], FitSettings())
    domain = papers(1, HALF_THE_WORDS)
    stream = Stream(bundle.source, bundle.version, CPU)
    stream.advance(domain, Settings(class_mix="source"))
    before, after = (score(bundle.source, v, domain) for v in (bundle.version, stream.version))
    assert not isinstance(domain.x, np.ndarray) and after > before + 0.05
