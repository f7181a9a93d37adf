from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn.neighbors import kneighbors_graph

from regraft.api.model import Model
from regraft.diagnostics import shift
from regraft.estimation.summary import NoShiftScore
from regraft.graphs.edges import simplify_edges
from regraft.models.devices import CPU
from tests.support import WORLD, assessed, drifted, score, skewed, steady


@pytest.fixture
def report(bundle):
    def measure(graph, calibration=None):
        source = replace(bundle.source, calibration=calibration or bundle.source.calibration)
        return Model(replace(bundle, source=source), CPU).shift(graph)

    return measure


@pytest.mark.parametrize("nodes", [50, 900])
def test_graphs_like_the_source_are_seldom_called_shifted(report, nodes):
    assert sum(report(steady(seed, nodes=nodes)).shifted for seed in range(30)) <= 3


@pytest.mark.parametrize("graph", [drifted(), skewed()], ids=["features", "class mix"])
def test_a_shift_raises_w1_and_is_called(report, graph):
    result = report(graph)
    assert result.w1 > result.w1_baseline and result.p_value < 0.01 and result.shifted


@pytest.mark.parametrize(
    ("graph", "finding"),
    [
        (replace(steady(), x=1.3 * steady().x), "the features have moved"),
        (steady(degree=3 * WORLD.degree), "edges per node"),
        (steady(edge_odds=0.1), "far less alike"),
    ],
    ids=["features", "degrees", "homophily"],
)
def test_what_w1_misses_is_called_and_named(report, graph, finding, monkeypatch):
    usual = report(steady())
    monkeypatch.setattr(shift, "label_distance", lambda *_: usual.w1)
    result = report(graph)
    [warning] = [warning for warning in result.warnings if "w1 is blind" in warning]
    assert result.shifted and result.p_value < 0.01 and finding in warning
    assert not any("blind" in warning for warning in usual.warnings)


def test_a_w1_that_is_only_too_low_is_no_shift(report, monkeypatch):
    monkeypatch.setattr(shift, "label_distance", lambda *_: 0.0)
    result = report(steady())
    assert not result.shifted and any("under its baseline" in line for line in result.warnings)


def test_the_interval_is_wider_after_a_shift_unlike_any_class_mix(report):
    odd = steady(means=WORLD.means + np.linspace(-3, 3, WORLD.means.shape[1]))
    usual, doubtful = (report(graph).estimated_accuracy for graph in (steady(), odd))
    assert doubtful.high - doubtful.low > 1.3 * (usual.high - usual.low)


@pytest.mark.parametrize("kind", ["stray", "between like features"])
def test_the_interval_widens_for_edges_unlike_the_sources(report, kind):
    graph = steady()
    if kind == "stray":
        strays = np.random.default_rng(0).integers(graph.num_nodes, size=(2, 3 * graph.num_edges))
        edges = np.hstack([graph.edge_index, strays])
    else:
        edges = np.array(kneighbors_graph(graph.x, 3).nonzero(), dtype=np.int64)
    relinked = simplify_edges(replace(graph, edge_index=edges), directed=False)
    usual, doubtful = (report(g).estimated_accuracy for g in (graph, relinked))
    assert doubtful.value - doubtful.low > 3 * (usual.value - usual.low)


def test_a_significant_but_tiny_difference_is_no_shift(bundle, report):
    graph, calibration = steady(), bundle.source.calibration
    exact = NoShiftScore(nodes=900, median=report(graph).w1 - 0.01, spread=1e-4)
    summary = calibration.summary.model_copy(update={"no_shift": (exact,), "baseline_error": 0})
    result = report(graph, replace(calibration, summary=summary))
    assert result.p_value < 1e-6 and result.shifted is False


def test_what_cannot_be_computed_is_null_with_a_warning(report):
    result = report(steady(nodes=3))
    assert (result.w1_baseline, result.shifted, result.p_value, result.kinds) == (None,) * 4
    assert all(any(field in w for w in result.warnings) for field in ("w1_baseline", "kinds"))


def test_a_graph_too_large_for_the_exact_solver_says_so(report, monkeypatch):
    exact = report(drifted()).w1
    monkeypatch.setattr(shift, "MOST_EXACT_NODES", 600)
    monkeypatch.setattr(shift, "MOST_NODES", 600)
    result = report(drifted())
    assert result.w1 == pytest.approx(exact, rel=0.2)
    assert any("sample of 600" in warning for warning in result.warnings)


def test_one_extreme_node_hardly_moves_w1(report):
    graph = steady()
    x = graph.x.copy()
    x[0] = 3e38
    assert report(replace(graph, x=x)).w1 == pytest.approx(report(graph).w1, abs=0.05)


def test_the_accuracy_interval_mostly_holds_the_truth(bundle, report):
    graphs = [steady(seed, nodes=nodes) for seed in range(10) for nodes in (60, 900)]
    estimates = [
        (report(g).estimated_accuracy, score(bundle.source, bundle.version, g)) for g in graphs
    ]
    assert sum(e.low <= truth <= e.high for e, truth in estimates) >= 17
    assert np.mean([e.high - e.low for e, _ in estimates]) < 0.2


def test_a_harder_graph_gets_a_lower_and_wider_estimate(report):
    usual, hard = (report(g).estimated_accuracy for g in (steady(), steady(edge_odds=1.5)))
    assert hard.value < usual.value - 0.05
    assert hard.high - hard.low > usual.high - usual.low


def test_a_graph_without_edges_is_known_to_be_harder(bundle, report):
    bare = steady().without_edges()
    truth = score(bundle.source, bundle.version, bare)
    assert report(bare).estimated_accuracy.value == pytest.approx(truth, abs=0.08)


def test_sharpening_does_not_raise_the_estimate(bundle):
    read = assessed(bundle, drifted())
    moved = log_softmax(read.fitted_log_p + np.array([-1, 0, 0]), axis=1)
    plain, sharp = (
        read.estimator.estimate("accuracy", log_softmax(k * moved, axis=1)) for k in (1, 5)
    )
    assert sharp.value == pytest.approx(plain.value)


def test_a_collapse_is_estimated_as_a_loss_of_about_its_size(bundle):
    graph = steady()
    read = assessed(bundle, graph)
    collapsed = log_softmax(read.fitted_log_p + np.array([50, 0, 0]), axis=1)
    truth = (graph.y == 0).mean() - score(bundle.source, bundle.version, graph)
    assert read.estimator.change(read.fitted_log_p, collapsed) == pytest.approx(truth, rel=1 / 3)
