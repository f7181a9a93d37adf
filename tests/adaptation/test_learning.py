from dataclasses import replace

import numpy as np
import pytest

from regraft.adaptation.shuffled_labels import seem_shuffled
from regraft.adaptation.stream import Stream
from regraft.adaptation.weighing import record_of, weigh
from regraft.errors import InvalidBundleError
from regraft.graphs.graph import NO_LABEL
from regraft.graphs.sampling import within_two_hops
from regraft.memory import labelled
from regraft.memory.labelled import Labels
from regraft.models.devices import CPU
from regraft.schemas import Settings
from regraft.training.bundle import Bundle
from regraft.training.fit import FitSettings, fit
from tests.support import CLASSES, papers, predicted, score, steady


def turned(graph):
    """Its classes have traded their meaning, which only labels can tell."""
    return replace(graph, y=(graph.y + 1) % CLASSES)


def small(seed):
    return steady(seed, nodes=300)


def teach(stream, graph, classes=None, selected=False):
    stream.advance(graph, Settings())
    classes = graph.y if classes is None else classes
    stream.set_labels(None, Labels(classes, np.full(len(classes), selected)))
    return stream.rerun().report


def start(bundle):
    return Stream(bundle.source, bundle.version, CPU)


def accuracy(stream, graph):
    return score(stream.source, stream.version, graph)


@pytest.fixture(scope="module")
def taught(bundle):
    stream = start(bundle)
    return stream, [teach(stream, turned(small(seed))) for seed in range(2)]


def test_labels_teach_what_nothing_else_could(bundle, taught):
    stream, (_, report) = taught
    assert accuracy(start(bundle), turned(steady(9))) < 0.1
    assert accuracy(stream, turned(steady(9))) > 0.8
    fitted, *_, learner = report.experts
    assert fitted.name == "fitted" and fitted.weight == 0 and fitted.measured_score < 0.1
    assert sum(expert.weight for expert in report.experts) == pytest.approx(1)
    assert learner.labels == 600


def test_words_are_learnt_from_too_and_survive_saving():
    stream = start(fit([papers()], FitSettings()))
    for seed in (1, 2):
        teach(stream, turned(papers(seed).subgraph(np.arange(1200))))
    assert accuracy(stream, turned(papers(3))) > 0.6
    again = Bundle.from_bytes(Bundle(stream.source, stream.version).to_bytes())
    answers = (predicted(one.source, one.version, papers(3)) for one in (stream, again))
    np.testing.assert_array_equal(*answers)


def test_the_learners_answer_a_neighbourhood_as_its_whole_graph(taught):
    stream, graph = taught[0], steady(9, degree=2)
    classifier = stream.source.classifier(stream.version, CPU)
    whole = classifier.opinions(scaled := classifier.scale(graph), None)
    for node in (np.argmin(graph.degrees), np.argmax(graph.degrees), 7):
        part = classifier.opinions(scaled.subgraph(near := within_two_hops(graph, node)), None)
        np.testing.assert_allclose(part[-1][near == node][0], whole[-1][node], atol=1e-4)


def test_recent_labels_count_most(bundle):
    stream = start(bundle)
    for seed, change in enumerate([turned, turned, replace, replace]):
        teach(stream, change(small(seed)))
    assert accuracy(stream, steady(9)) > 0.8


def test_a_column_that_comes_alive_does_not_upset_the_learners():
    def graph(seed, level):
        drawn = small(seed)
        return replace(drawn, x=np.column_stack([drawn.x, level(drawn.y)]).astype(np.float32))

    stream = start(fit([graph(0, np.zeros_like)], FitSettings()))
    teach(stream, graph(1, lambda y: 0.02 * (y == 0)))
    later = graph(2, lambda y: np.full(len(y), 0.3))
    fitted = replace(stream.version, ensemble=None)
    assert accuracy(stream, later) > score(stream.source, fitted, later) - 0.03


def test_withdrawn_labels_leave_no_trace(bundle):
    stream = start(bundle)
    teach(stream, turned(small(0)))
    stream.set_labels(None, Labels.none(300))
    assert "No labels are left" in stream.rerun().report.reason
    answers = (predicted(bundle.source, v, steady(9)) for v in (stream.version, bundle.version))
    np.testing.assert_array_equal(*answers)


def test_shuffled_labels_are_set_aside_and_named(bundle):
    stream, graph = start(bundle), small(0)
    report = teach(stream, graph, np.random.default_rng(0).permutation(graph.y))
    assert report.decision == "kept" and "'domain-1' were set aside" in report.reason


def test_labels_that_follow_the_features_are_kept_though_the_answers_say_nothing(taught):
    sample = taught[0].version.labelled[0]
    useless = replace(sample, served=np.random.default_rng(0).permutation(sample.served))
    assert not seem_shuffled(useless, skill=0.9)
    shuffled = replace(useless, classes=np.random.default_rng(1).permutation(sample.classes))
    assert seem_shuffled(shuffled, skill=0.9) and not seem_shuffled(shuffled, skill=0.02)


def test_selected_labels_are_no_evidence_of_shuffling(taught):
    sample = taught[0].version.labelled[0]
    shuffled = replace(sample, classes=np.random.default_rng(1).permutation(sample.classes))
    assert seem_shuffled(shuffled, skill=0.9)
    assert not seem_shuffled(replace(shuffled, selected=np.ones(300, dtype=bool)), skill=0.9)


def test_a_sample_keeps_its_answers_within_bounds(bundle):
    graph, fitted = steady(), bundle.source.fitted(CPU)
    served, labels = np.full((900, 1000), -1e12), Labels(graph.y, np.zeros(900, dtype=bool))
    sample = labelled.take_sample(
        "a", fitted, graph, np.ones((2, 16)), labels, served, np.zeros((6, 900, 1000))
    )
    assert sample.served.size + sample.record.size <= 2**19 and np.abs(sample.served).max() < 1e3


def test_a_fifth_of_flipped_labels_does_no_harm(bundle):
    stream, rng = start(bundle), np.random.default_rng(0)
    for graph in map(small, range(2)):
        teach(stream, graph, np.where(rng.random(300) < 0.2, (graph.y + 1) % CLASSES, graph.y))
    assert accuracy(stream, steady(9)) > accuracy(start(bundle), steady(9)) - 0.02


def test_complaints_do_not_teach_that_the_model_is_always_wrong(bundle):
    graph = steady(nodes=3000, degree=1)
    is_wrong = predicted(bundle.source, bundle.version, graph).argmax(axis=1) != graph.y
    later, scores = steady(9, degree=1), []
    for selected in (True, False):
        report = teach(stream := start(bundle), graph, np.where(is_wrong, graph.y, -1), selected)
        scores.append(accuracy(stream, later) - accuracy(start(bundle), later))
        assert {expert.labels for expert in report.experts} == {0 if selected else is_wrong.sum()}
    assert scores[0] > -0.02 and scores[1] < -0.1


def test_the_labelled_memory_is_bounded(bundle, monkeypatch):
    monkeypatch.setattr("regraft.adaptation.late_labels.MOST_LABELLED_DOMAINS", 2)
    monkeypatch.setattr(labelled, "_MOST_ITEMS", 100)
    stream = start(bundle)
    for seed in range(3):
        stream.advance(graph := small(seed), Settings(method="none"))
        stream.set_labels(None, Labels(graph.y, np.zeros(300, dtype=bool)))
    stream.advance(small(3), Settings())
    held = [(sample.name, sample.graph.num_nodes) for sample in stream.version.labelled]
    assert held == [("domain-2", 100), ("domain-3", 100)]


def test_the_record_is_what_was_answered_before_the_labels_came(bundle, taught):
    first, second = taught[0].version.labelled
    assert (len(first.record), len(second.record)) == (2, 6)
    assert (first.served.argmax(axis=1) == first.classes).mean() < 0.1
    selected = replace(second, selected=np.ones(300, dtype=bool))
    unlabelled = replace(first, classes=np.where(np.arange(300) < 20, first.classes, NO_LABEL))
    assert record_of((unlabelled, selected), 6)[0].shape == (6, 20, CLASSES)


@pytest.mark.parametrize("best", range(4))
def test_any_expert_that_alone_is_right_gets_the_weight(best):
    rng = np.random.default_rng(0)
    labels, opinions = rng.integers(3, size=400), 2 * rng.normal(size=(4, 400, 3))
    opinions[best] += 4 * np.eye(3)[labels]
    weights = weigh(opinions, labels, np.ones(400))
    assert weights[best] > 0.8 * weights.sum()


def test_with_no_evidence_the_weights_are_the_prior():
    weights = weigh(np.zeros((4, 0, 3)), np.zeros(0, dtype=int), np.zeros(0))
    np.testing.assert_allclose(weights, [0, 1 / 3, 1 / 3, 1 / 3], atol=1e-6)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"classes": np.full(300, CLASSES)}, "does not fit the model"),
        ({"selected": np.zeros(5, dtype=bool)}, "does not fit the model"),
        ({"record": np.zeros((3, 300, CLASSES), np.float16)}, "labelled record"),
        ({"served": np.full((300, CLASSES), np.nan)}, "not finite"),
        ({"name": "../x"}, "a domain's name"),
    ],
)
def test_a_bundle_with_a_damaged_labelled_sample_is_refused(taught, change, fault):
    stream = taught[0]
    damaged = replace(stream.version, labelled=(replace(stream.version.labelled[0], **change),))
    with pytest.raises(InvalidBundleError, match=fault):
        Bundle.from_bytes(Bundle(stream.source, damaged).to_bytes())


def test_a_bundle_without_real_records_leaves_the_labelled_memory_out(taught):
    stream = taught[0]
    private = Bundle(replace(stream.source, memory_kind="generated"), stream.version)
    again = Bundle.from_bytes(private.to_bytes())
    assert again.version.labelled == () and accuracy(start(again), turned(steady(9))) > 0.8
