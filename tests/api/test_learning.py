"""Late labels through the Python API."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.nn import GCN

import regraft
from regraft.adaptation import stream
from regraft.errors import ConflictError, InvalidInputError, NotFoundError
from regraft.graphs.motifs import drifting_motifs
from regraft.training import set_training
from tests.nets import SOURCE, as_data, trained
from tests.support import CLASSES, drifted, redefined, steady

IDS = np.char.add("n", np.arange(300).astype(str))
MAY, JUNE, JULY = (replace(redefined(seed), node_ids=IDS) for seed in range(3))
UNTAUGHT, TAUGHT = 0.6, 0.7  # bounds on the accuracy


def accuracy(model, graph, **options):
    return (model.predict(graph, **options).labels == np.asarray(graph.y)).mean()


@pytest.fixture
def model(bundle_file):
    return regraft.load(bundle_file, device="cpu")


@pytest.fixture
def taught(model):
    model.adapt(MAY, name="may")
    model.add_labels(MAY.y[:100], ids=MAY.ids[:100])
    assert model.version == 0 and accuracy(model, JUNE) < UNTAUGHT
    assert model.rerun().decision == "adapted"
    return model


def test_a_rerun_learns_once_and_the_next_graph_gains(taught):
    assert accuracy(taught, JUNE) > TAUGHT and taught.predict(JUNE).version == 1
    assert (taught.rerun("may").decision, taught.version) == ("kept", 1)
    measured = taught.add_labels(MAY.y).measured
    assert measured.labels == 300 and measured.after < UNTAUGHT
    assert measured.parent == measured.version == 0  # and not the one that learnt


def test_the_next_domain_learns_the_labels_of_an_earlier_one(model):
    first = model.adapt(MAY).name
    model.adapt(JUNE, method="none")
    assert model.add_labels(MAY.y, domain=first).name == first
    assert "300 late labels of 1 domain" in model.adapt(JULY).reason
    assert accuracy(model, JULY) > TAUGHT


def test_retracted_labels_name_their_versions_and_stop_counting(taught):
    assert taught.add_labels(MAY.y[:150], ids=MAY.ids[:150]).learnt_versions == []
    assert taught.add_labels({"n120": None}).learnt_versions == []  # it came after the rerun
    taught.adapt(JUNE, method="tent", gate="off")
    changed = taught.add_labels({"n0": (MAY.y[0] + 1) % CLASSES}, domain="may")
    assert changed.learnt_versions == [1, 2]
    assert taught.add_labels({"n1": MAY.y[1]}, domain="may", sampling="selected").learnt_versions
    retracted = taught.add_labels([np.nan] * 300, domain="may")
    assert (retracted.learnt_versions, retracted.measured) == ([1, 2], None)
    taught.rerun("may")
    assert accuracy(taught, JULY) < UNTAUGHT


def test_with_learning_off_labels_teach_nothing_and_what_they_taught_goes(taught):
    taught.learn_from_labels = False
    assert taught.evaluate(JUNE, JULY, labels=0.5).own < UNTAUGHT
    assert "no longer serve" in taught.rerun().reason and accuracy(taught, JUNE) < UNTAUGHT


def test_with_learning_off_labels_still_veto(model):
    model.learn_from_labels = False
    model.adapt(drifted(), method="none")
    model.add_labels(model.predict(drifted()).labels)  # so that any change is a loss
    report = model.adapt(drifted(1))
    assert min(candidate.measured_past_change or 0 for candidate in report.candidates) < 0
    assert not report.experts


def test_a_bundle_without_records_keeps_its_learners_and_they_can_be_dropped(private_bundle):
    source = replace(private_bundle.source, memory_kind="generated")
    model = regraft.load(replace(private_bundle, source=source).to_bytes())
    model.adapt(MAY)
    model.add_labels(MAY.y)
    model.rerun()
    assert b"labelled/" not in model.to_bytes()
    loaded = regraft.load(model.to_bytes())
    assert accuracy(loaded, JUNE) > TAUGHT
    loaded.learn_from_labels = False
    assert "no longer serve" in loaded.adapt(JULY).reason and accuracy(loaded, JUNE) < UNTAUGHT


def test_evaluating_leaves_the_model_and_its_labels_alone(taught):
    before = taught.to_bytes()
    with pytest.warns(UserWarning, match="already learnt from the labels of .*may"):
        assert taught.evaluate(JUNE, names="may", labels=0.2).frozen > TAUGHT
    assert (taught.to_bytes(), taught.rerun().decision) == (before, "kept")


def test_learning_goes_on_after_loading_but_saved_domains_take_no_labels(taught):
    loaded = regraft.load(taught.to_bytes(), device="cpu")
    ours, theirs = (one.predict(JUNE).probabilities for one in (taught, loaded))
    np.testing.assert_array_equal(ours, theirs)
    with pytest.raises(NotFoundError, match="adapt to the graph first"):
        loaded.rerun()
    with pytest.raises(NotFoundError, match="adapt to the graph again under a new name"):
        loaded.add_labels(MAY.y, domain="may")
    with pytest.raises(ConflictError, match="'may' already exists"):
        loaded.adapt(JUNE, name="may")
    loaded.adapt(JUNE)
    loaded.add_labels(JUNE.y)
    assert "400 late labels of 2 domains" in loaded.rerun().reason


def test_only_the_latest_domains_are_held(model, monkeypatch):
    monkeypatch.setattr(stream, "MOST_HELD_DOMAINS", 2)
    for name in "abc":
        model.adapt(MAY, method="none", name=name)
    with pytest.raises(NotFoundError, match=r"no domain 'a'; its latest are b, c$"):
        model.add_labels(MAY.y, domain="a")


def test_every_form_of_labels_gives_the_same_ones(model, tmp_path):
    model.adapt(MAY, method="none")
    ids, answers = MAY.ids[[7, 3, 5]], model.predict(MAY).labels[[7, 3, 5]]
    frame = pd.DataFrame({"id": ids, "label": pd.array([*answers[:2], None], dtype="Int64")})
    frame.to_csv(tmp_path / "audit.csv", index=False)
    in_order = np.full(300, np.nan)
    in_order[[7, 3]] = answers[:2]
    for labels, more in [
        (frame, {}),
        (tmp_path / "audit.csv", {}),
        (frame.set_index("id")["label"], {}),
        (dict(zip(ids[:2], answers[:2], strict=True)), {}),
        (list(torch.tensor(answers[:2])), {"ids": iter(ids[:2])}),
        (in_order, {}),
    ]:
        assert model.add_labels(np.full(300, -1)).measured is None
        measured = model.add_labels(labels, **more).measured
        assert (measured.labels, measured.before) == (2, 1)
    selected = model.add_labels({"n7": answers[0]}, sampling="selected")
    assert selected.measured.labels == selected.measured_selected.labels == 1


@pytest.mark.parametrize(
    ("labels", "more", "message"),
    [
        ([0, 1], {}, "labels: .*300"),
        ({"n1": 0, "n2": "cat"}, {}, "'cat', but the model's classes"),
        ({"n1": 0, "nobody": 0}, {}, "no such node"),
        ({"n1": 0}, {"ids": ["n1"]}, "ids: leave it out"),
        ({"n1": 0}, {"sampling": "biased"}, "not one of random, requested, selected"),
        ({"n1": 0}, {"domain": 1}, "domain name: expected a string"),
        (pd.Series([0, 1]), {}, "its index has no name"),
        (None, {}, "labels: expected a list"),
    ],
)
def test_bad_labels_are_named_and_none_is_kept(model, labels, more, message):
    model.adapt(MAY, method="none")
    with pytest.raises(InvalidInputError, match=message):
        model.add_labels(labels, **more)
    assert model.add_labels({"n9": 0}).measured.labels == 1


def test_a_prediction_names_its_correction_and_can_be_pinned(model):
    later, frozen = drifted(1), model.predict(drifted(1))
    assert model.adapt(steady(), name="calm").decision == "kept"
    model.adapt(drifted(), name="moved")
    assert (frozen.domain, model.predict(later).domain) == (None, "moved")
    for name in ("source", "calm"):
        assert model.predict(later, domain=name).domain is None
    assert [model.predict(steady(), domain=pin).domain for pin in (None, "moved")] == [
        None,
        "moved",
    ]
    assert accuracy(model, later, domain="source") < accuracy(model, later) - 0.02
    with pytest.raises(NotFoundError, match="it can answer as moved, source"):
        model.predict(later, domain="never")


def test_a_wrapped_module_learns_and_its_weights_then_come_with_a_warning():
    model = regraft.wrap(trained(lambda: GCN(16, 12, 2, CLASSES)), SOURCE)
    model.adapt(as_data(MAY))
    model.add_labels(as_data(MAY).y)
    assert accuracy(model, as_data(JUNE)) < UNTAUGHT
    model.rerun()
    assert accuracy(regraft.load(model.to_bytes()), as_data(JUNE)) > TAUGHT
    with pytest.warns(UserWarning, match="learnt from late labels"):
        model.state_dict()


def test_a_model_of_whole_graphs_learns(monkeypatch):
    monkeypatch.setattr(set_training, "MOST_EPOCHS", 4)
    source, may, june, *_ = drifting_motifs(count=100).values()
    model = regraft.fit(source)
    # The features now give other hints of the class than the source's did.
    hints = np.float32([[0, 3, 0, 0], [0, 0, 3, 0], [0, 0, 0, 3]])
    may, june = (replace(g, x=g.x + hints[g.y[g.batch]]) for g in (may, june))
    model.adapt(may)
    before = accuracy(model, june)
    assert model.add_labels(dict(enumerate(may.y))).measured.labels == 100
    model.rerun()
    assert accuracy(model, june) > before + 0.2
