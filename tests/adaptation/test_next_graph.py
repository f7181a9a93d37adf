"""What was learnt on one domain keeps serving, and only where it should."""

from dataclasses import replace

import numpy as np
import pytest

from regraft.adaptation.stream import Stream
from regraft.graphs.sampling import within_two_hops
from regraft.models.devices import CPU
from regraft.schemas import Settings
from regraft.training.bundle import Bundle
from regraft.training.fit import FitSettings, fit
from tests.support import WORLD, correction_of, score, steady, with_corrections


def moved(seed=0, by=1.0, **changes):
    return steady(seed, **{"means": WORLD.translated(by).means} | changes)


def streamed(bundle, **graphs):
    stream = Stream(bundle.source, bundle.version, CPU)
    reports = [stream.advance(graph, Settings(), name).report for name, graph in graphs.items()]
    return Bundle(bundle.source, stream.version), reports


def gain(before, after, graph):
    return score(after.source, after.version, graph) - score(before.source, before.version, graph)


def served_as(bundle, graph):
    classifier = bundle.source.classifier(bundle.version, CPU)
    return classifier.domain_of(classifier.profile_for(classifier.scale(graph)))


@pytest.fixture(scope="module")
def corrected(bundle):
    return streamed(bundle, first=moved())[0]


@pytest.mark.parametrize(
    "graph",
    [moved(1, by=1.2), moved(1, class_shares=(0.43, 0.285, 0.285))],
    ids=["more drift", "another mix"],
)
def test_the_next_graph_keeps_most_of_the_gain(bundle, corrected, graph):
    own, _ = streamed(bundle, own=graph)
    assert served_as(corrected, graph) == "first"
    assert gain(bundle, corrected, graph) > 0.8 * gain(bundle, own, graph) > 0.1


def test_a_neighbourhood_gets_the_answer_of_its_whole_graph(corrected):
    graph, classifier = moved(1), corrected.source.classifier(corrected.version, CPU)
    whole, agreeing = classifier.log_probabilities(graph).argmax(axis=1), []
    for node in range(0, graph.num_nodes, 15):
        part = graph.subgraph(near := within_two_hops(graph, node))
        assert served_as(corrected, part) == "first"
        agreeing.append(classifier.log_probabilities(part)[near == node].argmax() == whole[node])
    assert np.mean(agreeing) > 0.93


def test_a_whole_graph_may_go_back_to_the_source_or_an_earlier_domain(corrected):
    both, _ = streamed(corrected, second=moved(1, by=-1, nodes=1200))
    graphs = [moved(2), moved(2, by=-1), steady(2), steady(2, nodes=20)]
    assert [served_as(both, graph) for graph in graphs] == ["first", "second", None, "second"]


def test_a_correction_does_not_serve_a_graph_that_it_would_overshoot(corrected):
    assert [served_as(corrected, moved(1, by=by)) for by in (0.4, 0.6)] == [None, "first"]


def test_a_stream_that_returns_to_the_source_drops_its_correction(corrected):
    back, [report] = streamed(corrected, back=steady(1))
    assert report.decision == "adapted" and "no longer serves" in report.reason
    assert served_as(back, steady(2, nodes=20)) is None
    assert served_as(back, moved(2)) == "first"


@pytest.mark.parametrize("nodes", [1, 20])
def test_a_tiny_domain_does_not_switch_the_correction_off(corrected, nodes):
    after, [report] = streamed(corrected, tiny=steady(1, nodes=nodes))
    assert report.decision == "kept" and served_as(after, moved(2, nodes=20)) == "first"


def test_a_steady_drift_makes_no_new_version(corrected):
    _, [report] = streamed(corrected, again=moved(1))
    assert (report.decision, report.correction) == ("kept", "first")


def test_a_correction_of_format_1_lives_on_as_a_profile(bundle):
    old = with_corrections(bundle, correction_of(bundle.source, moved(by=-1), bias=(9, 0, 0)))
    new, _ = streamed(old, first=moved())
    assert [served_as(old, steady(nodes=20)), served_as(new, steady(nodes=20))] == [None, "first"]
    assert served_as(Bundle.from_bytes(new.to_bytes()), moved(1, by=-1)) == "#1"


def test_small_domains_with_one_drift_teach_together_what_none_does_alone(bundle):
    small = {f"d{seed}": moved(seed, by=0.5, nodes=60) for seed in range(18)}
    assert all(streamed(bundle, one=g)[1][0].decision == "kept" for g in list(small.values())[:4])
    taught, reports = streamed(bundle, **small)
    assert any(r.decision == "adapted" and "together with" in r.reason for r in reports)
    assert gain(bundle, taught, moved(99, by=0.5)) > 0.2


def test_a_correction_that_helps_a_small_domain_outlasts_a_pool_that_it_does_not(bundle):
    drifts = enumerate((0, 0, 0, 0.3, 0.3))
    taught, reports = streamed(bundle, **{f"d{seed}": moved(seed, by=by) for seed, by in drifts})
    assert "together with" in reports[-1].reason and reports[-1].decision == "kept"
    assert gain(bundle, taught, moved(50, by=0.3)) > 0.05


def test_small_domains_with_other_drifts_are_not_pooled(bundle):
    _, reports = streamed(bundle, a=moved(nodes=100), b=moved(1, by=-1, nodes=100))
    assert "together with" not in reports[1].reason


@pytest.fixture(scope="module")
def sizes():
    """Four columns that all follow one size, whose thirds are the classes."""

    def draw(seed, low=0.0, high=1.0):
        rng, graph = np.random.default_rng(seed), steady(nodes=400).without_edges()
        size = rng.uniform(low, high, 400)
        x = size[:, None] ** np.arange(1, 5) + rng.normal(size=(400, 4)) / 200
        return replace(graph, x=x.astype(np.float32), y=(3 * size).astype(int))

    return fit([draw(0)], FitSettings()), draw


@pytest.mark.parametrize("span", [(0.45, 0.8), (0.0, 0.4), (0.6, 1.0)])
def test_another_part_of_the_population_is_not_repaired(sizes, span):
    fitted, draw = sizes
    after, _ = streamed(fitted, part=draw(1, *span))
    assert gain(fitted, after, draw(2, *span)) > -0.02


def test_changed_units_are_restandardised_even_in_a_small_domain(sizes):
    fitted, draw = sizes
    small, later = (
        replace(g, x=g.x * 0.5 - 0.3) for g in (draw(1).subgraph(np.arange(60)), draw(2))
    )
    after, [report] = streamed(fitted, units=small)
    assert "restandardised" in [c.name for c in report.candidates if c.served]
    assert gain(fitted, Bundle.from_bytes(after.to_bytes()), later) > 0.05
