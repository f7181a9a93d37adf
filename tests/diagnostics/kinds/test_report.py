from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from regraft.adaptation.step import step
from regraft.api.model import Model
from regraft.diagnostics.kinds.effect_sizes import Columns, class_mix_score
from regraft.diagnostics.kinds.reference import Reference
from regraft.diagnostics.kinds.report import described, name_shift
from regraft.graphs.edges import simplify_edges
from regraft.graphs.features import compact
from regraft.graphs.graph import Graph
from regraft.models.devices import CPU
from regraft.schemas import Settings
from regraft.training.bundle import Bundle
from regraft.training.encoding import encode_record
from regraft.training.fit import FitSettings, fit
from tests.hostile import peak_of
from tests.support import FEATURES, HALF_THE_WORDS, WORLD, assessed, papers, steady

NAMES = tuple(f"f{at}" for at in range(FEATURES))
PLAIN = steady()


def named(bundle, graph):
    read, source = assessed(bundle, graph), bundle.source
    return name_shift(
        read.graph, read.posterior.mixes.mean, False, source.calibration, source.reference
    )


def flagged(shift):
    return [kind for kind, score in shift.kinds.items() if (score or 0) >= 0.25]


def learnt(graph):
    return Reference.learn(graph, False, np.random.default_rng(0))


def with_ends(ends):
    return simplify_edges(replace(PLAIN, edge_index=np.array([PLAIN.edge_index[0], ends])), False)


def with_hubs():
    ends, rng = PLAIN.edge_index[1].copy(), np.random.default_rng(0)
    moved = np.flatnonzero(rng.random(len(ends)) < 0.4)
    hubs = np.array([np.flatnonzero(PLAIN.y == label)[:4] for label in range(3)])
    ends[moved] = hubs[PLAIN.y[ends[moved]], rng.integers(4, size=len(moved))]
    return with_ends(ends)


SHIFTS = {
    "translated": ("features", "all_columns", replace(PLAIN, x=PLAIN.x + np.tile([0.3, -0.3], 8))),
    "spread": ("features", "all_columns", replace(PLAIN, x=1.5 * PLAIN.x)),
    "signs alone": ("features", "all_columns", replace(PLAIN, x=np.sign(PLAIN.x))),
    "one column": ("features", "one_column", replace(PLAIN, x=PLAIN.x + np.eye(FEATURES)[3])),
    "fewer edges": ("structure", "sparser", steady(degree=3)),
    "more edges": ("structure", "denser", steady(degree=9)),
    "no edges": ("structure", "degree", PLAIN.without_edges()),
    "hubs": ("structure", "hubs", with_hubs()),
    "rewired": ("structure", "likeness", steady(edge_odds=1)),
    "skewed": ("class_mix", None, steady(class_shares=(0.7, 0.2, 0.1), edge_odds=8)),
    "one class, with its edges": ("class_mix", None, PLAIN.subgraph(np.flatnonzero(PLAIN.y == 0))),
}


@pytest.mark.parametrize("shift", SHIFTS)
def test_a_single_shift_is_named_alone(bundle, shift):
    kind, finer, graph = SHIFTS[shift]
    found = named(bundle, replace(graph, x=compact(graph.x)))
    assert flagged(found) == [kind]
    assert finer is None or getattr(found.evidence, kind)[finer] >= 0.25


def test_shifts_that_come_together_are_all_named(bundle):
    graph = steady(means=WORLD.means + np.eye(FEATURES)[3], degree=15, class_shares=(0.8, 0.1, 0.1))
    assert flagged(named(bundle, graph)) == ["features", "structure", "class_mix"]


@pytest.mark.parametrize("nodes", [16, 60, 300])
def test_chance_seldom_raises_a_flag(bundle, nodes):
    assert sum(bool(flagged(named(bundle, steady(seed, nodes=nodes)))) for seed in range(20)) <= 1


def test_the_features_that_moved_most_are_named_in_order_with_their_direction(bundle):
    shape = bundle.source.architecture.model_copy(update={"feature_names": NAMES})
    with_names = replace(bundle, source=replace(bundle.source, architecture=shape))
    graph = replace(PLAIN, x=compact(PLAIN.x + np.eye(FEATURES)[3] - 2 * np.eye(FEATURES)[9]))
    first, second = Model(with_names, CPU).shift(graph).kind_evidence.moved_features
    assert (first.name, first.column, second.name) == ("f9", 9, "f3")
    assert (first.mean_change, second.mean_change) == pytest.approx((-2, 1), abs=0.2)
    assert named(bundle, graph).evidence.moved_features[0].name is None
    assert named(bundle, PLAIN).evidence.moved_features == []


def test_lost_words_are_named_with_no_model_and_no_classes():
    reference = learnt(papers())
    usual, lost = (
        described(reference.compare(papers(1, words)), None, None) for words in (1, HALF_THE_WORDS)
    )
    assert (flagged(usual), flagged(lost)) == ([], ["features"])
    assert not any(HALF_THE_WORDS[feature.column] for feature in lost.evidence.moved_features)


def test_wide_sparse_features_are_never_made_dense_and_take_little_room():
    x = compact(sparse.random_array((900, 20_000), density=1e-3, rng=np.random.default_rng(0)))
    graph = replace(PLAIN, x=x)
    assert peak_of(lambda: learnt(graph).compare(graph)) < 4 * 900 * 20_000 / 8
    assert len(encode_record(learnt(graph))) < 13 * 20_000


def test_a_class_of_one_node_leaves_no_record():
    x, classes = PLAIN.x.copy(), (np.arange(900) == 0).astype(np.int64)
    x[0] = 3
    reference = Reference.learn(replace(PLAIN, x=x), False, np.random.default_rng(0), classes, 2)
    assert reference.columns.means[1].sum(axis=0) == pytest.approx(x.mean(axis=0), abs=1e-4)


def test_labels_that_are_no_fair_sample_are_no_change_of_mix():
    source = steady(-1)
    y = np.where((source.y == 0) | (np.arange(900) % 6 == 0), source.y, -1)
    assert flagged(named(fit([replace(source, y=y)], FitSettings()), PLAIN)) == []


def test_a_known_class_mix_is_taken_at_its_word(bundle):
    settings = Settings(method="none", class_mix="0.8,0.1,0.1")
    report = step(bundle.source, bundle.version, (), PLAIN, settings).report
    assert report.shift.kinds["class_mix"] > 0.75


def test_the_class_mix_score_is_of_the_hellinger_distance_beyond_chance():
    # 1 - (0.45^½ + 0.05^½) = 0.10557, whose root is 6.498 times the flagged distance.
    mix, source = np.array([0.9, 0.1]), np.array([0.5, 0.5])
    assert class_mix_score(mix, source, 10**9, 10**9) == pytest.approx(1 - 0.75**6.498, abs=1e-4)
    assert class_mix_score(mix, source, 4, 10**9) == 0


def test_the_columns_give_the_class_mix_that_reproduces_them():
    x, classes = np.repeat(np.eye(3, dtype=np.float32), 100, axis=0), np.arange(300) // 100
    changes = Columns.learn(x, classes, 4).compare(x[70:210], None)
    assert changes.mix == pytest.approx(np.array([30, 100, 10, 0]) / 140, abs=1e-6)
    assert changes.overall == 0


def test_structure_is_null_only_if_neither_side_has_edges():
    bare = PLAIN.without_edges()
    reference = learnt(bare)
    unlinked, linked = (described(reference.compare(g), 0.0, None) for g in (bare, PLAIN))
    assert unlinked.kinds == {"features": 0, "structure": None, "class_mix": 0}
    assert "structure is null" in unlinked.warnings[0]
    assert (flagged(linked), linked.warnings) == (["structure"], [])


def test_constant_features_move_only_when_they_change():
    ones = Graph(np.ones((900, 2), dtype=np.float32), PLAIN.edge_index)
    reference = learnt(ones)
    shifts = [
        described(reference.compare(replace(ones, x=k * ones.x)), 0.0, None) for k in (1.000001, 2)
    ]
    assert list(map(flagged, shifts)) == [[], ["features"]]


def test_a_bundle_without_the_classifier_reports_the_class_mix_and_says_why_no_more(bundle):
    bare = replace(bundle, source=replace(bundle.source, reference=None))
    found = named(Bundle.from_bytes(bare.to_bytes()), SHIFTS["skewed"][2])
    assert (found.kinds["features"], found.kinds["structure"], found.evidence) == (None,) * 3
    assert flagged(found) == ["class_mix"] and "fit or wrap" in found.warnings[0]
