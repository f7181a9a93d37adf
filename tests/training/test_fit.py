import io
import zipfile
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import safetensors.numpy

from regraft.errors import InvalidInputError
from regraft.memory import MEMORY_KINDS
from regraft.tasks import metrics
from regraft.training import assembly
from regraft.training import fit as training
from regraft.training.fit import FitSettings, fit
from regraft.training.split import split_source
from tests.support import FEATURES, METRICS, parse, predicted, same_weights, score, steady

SMALL = steady(nodes=200)
ROWS = np.arange(200)


def test_the_model_generalises_and_knows_its_source(bundle):
    calibration = bundle.source.calibration.summary
    assert score(bundle.source, bundle.version, steady(5)) > 0.88
    assert calibration.held_out_nodes == pytest.approx(180, abs=2)
    assert calibration.class_shares == pytest.approx([1 / 3] * 3, abs=0.05)
    assert calibration.edge_kappa == pytest.approx((12 / 14 - 1 / 3) / (2 / 3), abs=0.04)
    assert calibration.no_shift[0].spread > calibration.no_shift[-1].spread


def test_calibration_is_not_flattered_by_nodes_learnt_by_heart():
    def wide(seed):  # so many noise columns that every training node can be memorised
        graph, rng = steady(seed, nodes=2000, degree=2), np.random.default_rng(seed)
        noise = rng.normal(size=(graph.num_nodes, 1500)).astype(np.float32)
        return replace(graph, x=np.hstack([graph.x, noise]))

    fitted = fit([wide(0)], FitSettings())
    source, sample = fitted.source, fitted.source.sample
    on_new_graphs = np.mean([score(source, fitted.version, wide(seed)) for seed in (1, 2, 3)])
    in_place = predicted(source, fitted.version, sample.graph).argmax(axis=1) == sample.graph.y
    assert in_place[sample.graph.val_mask].mean() > on_new_graphs + 0.08
    assert source.calibration.summary.accuracy == pytest.approx(on_new_graphs, abs=0.06)


def test_a_seed_fixes_the_bundle():
    one, again, other = (fit([SMALL], FitSettings(seed=seed)).to_bytes() for seed in (0, 0, 1))
    assert one == again != other


def test_training_stops_early_when_held_out_nodes_stop_improving():
    epochs = []
    noise = replace(SMALL, y=np.random.default_rng(0).integers(3, size=200))
    fit([noise], FitSettings(), on_epoch=lambda: epochs.append(1))
    assert len(epochs) < training.MOST_EPOCHS / 3


def test_raw_columns_in_the_thousands_work_as_well(bundle):
    def raw(graph):
        return replace(graph, x=(graph.x * np.geomspace(1, 5000, 16) + 9000).astype(np.float32))

    fitted = fit([raw(steady(seed=-1))], FitSettings())
    expected = score(bundle.source, bundle.version, steady())
    assert score(fitted.source, fitted.version, raw(steady())) == pytest.approx(expected, abs=0.01)


def test_labels_outside_the_masks_are_never_read():
    masked = replace(SMALL, train_mask=ROWS < 100, val_mask=(ROWS >= 100) & (ROWS < 150))
    changed = replace(masked, y=np.where(ROWS < 150, SMALL.y, 7))
    assert fit([masked], FitSettings()).to_bytes() == fit([changed], FitSettings()).to_bytes()


def test_without_a_val_mask_nodes_are_held_out_of_the_training_mask():
    graph = split_source([replace(SMALL, train_mask=ROWS < 100)], np.random.default_rng(0))
    assert ((graph.train_mask ^ graph.val_mask) == (ROWS < 100)).all()
    assert graph.val_mask.sum() == pytest.approx(20, abs=1)


def test_a_fifth_of_each_class_is_held_out_to_the_nearest_node_but_never_a_whole_class():
    # The fifths are 0.2, 0.4, 2.6 and 36.8, and a class of two or more gives at least one.
    y = np.repeat(np.arange(4), (1, 2, 13, 184))
    graph = split_source([replace(SMALL, y=y)], np.random.default_rng(0))
    assert np.bincount(y[graph.val_mask]).tolist() == [0, 1, 3, 37]


def test_several_graphs_are_joined_with_their_columns_matched():
    names = tuple("abcdefghijklmnop")
    one, other = (replace(steady(seed, nodes=100), feature_names=names) for seed in (0, 1))
    mirrored = replace(other, x=other.x[:, ::-1], feature_names=names[::-1])
    weights = [fit([one, second], FitSettings()).version.weights for second in (other, mirrored)]
    assert same_weights(*weights)


def test_columns_are_matched_even_when_the_first_graph_has_no_names():
    names = tuple("abcdefghijklmnop")
    named = replace(SMALL, feature_names=names)
    mirrored = replace(SMALL, x=SMALL.x[:, ::-1], feature_names=names[::-1])
    one, other = (fit([SMALL, named, last], FitSettings()) for last in (named, mirrored))
    assert same_weights(one.version.weights, other.version.weights)


def test_nodes_rely_on_themselves_where_edges_say_little(bundle):
    fitted = fit([steady(nodes=300, edge_odds=1)], FitSettings())
    assert (
        fitted.version.weights["last.teleport"]
        > 0.7
        > 0.1
        > bundle.version.weights["last.teleport"]
    )


def test_the_sample_is_bounded_and_keeps_scarce_labels(monkeypatch):
    monkeypatch.setattr(assembly, "SAMPLE_NODES", 80)
    scarce = replace(SMALL, y=np.where(ROWS < 12, SMALL.y, -1))
    sample = fit([scarce], FitSettings()).source.sample.graph
    assert (sample.num_nodes, (sample.y >= 0).sum()) == (80, 12)


def stored_rows(bundle):
    """Every vector of one number per feature, along any axis of any array in the file."""
    with zipfile.ZipFile(io.BytesIO(bundle.to_bytes())) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    del members["manifest.json"]
    rows = []
    for name, data in members.items():
        arrays = np.load(io.BytesIO(data)) if name.endswith("npz") else safetensors.numpy.load(data)
        for array in arrays.values():
            axes = np.flatnonzero(np.array(array.shape) == FEATURES)
            rows += [np.moveaxis(array, axis, -1).reshape(-1, FEATURES) for axis in axes]
    return np.vstack(rows)


@pytest.mark.parametrize("memory", MEMORY_KINDS)
def test_without_a_sample_no_source_record_is_in_the_bundle(memory):
    def records_in(source_sample):
        bundle = fit([SMALL], FitSettings(memory=memory, source_sample=source_sample))
        real = np.vstack([SMALL.x, bundle.source.scaling.apply(SMALL.x)])
        return (np.abs(real[:, None] - stored_rows(bundle)).max(axis=2).min(axis=1) < 0.1).sum()

    assert records_in(source_sample=True) >= 200
    assert records_in(source_sample=False) == 0


def lopsided(seed):
    return steady(seed, class_shares=(0.8, 0.14, 0.06), degree=2, nodes=3000)


@cache
def fitted_for(metric):
    return fit([lopsided(0)], FitSettings(memory="random", metric=metric))


def scored(fitted, metric):
    graph = lopsided(1)
    return metrics.score(metric, predicted(fitted.source, fitted.version, graph), graph.y)


@pytest.mark.parametrize("metric", METRICS)
def test_fit_foretells_the_score_by_its_metric(metric):
    fitted = fitted_for(metric)
    assert fitted.source.metric == metric
    assert fitted.source.calibration.summary.score == pytest.approx(
        scored(fitted, metric), abs=0.08
    )


def test_fitting_for_a_metric_that_heeds_rare_classes_raises_it():
    plain, balanced, by_f1 = map(fitted_for, ("accuracy", "balanced_accuracy", "macro_f1"))
    assert scored(balanced, "balanced_accuracy") > scored(plain, "balanced_accuracy") + 0.05
    assert scored(by_f1, "macro_f1") > scored(plain, "macro_f1") + 0.02


def test_an_unknown_metric_is_refused():
    with pytest.raises(InvalidInputError, match="metric: 'recall' is not one of accuracy"):
        FitSettings(metric="recall")


def test_a_tiny_source_with_an_absent_class_fits():
    graph = parse(x=[[0], [0.1], [1], [1.1]], edges=[[0, 1], [2, 3]], y=[0, 0, 2, 2])
    fitted = fit([graph], FitSettings())
    assert predicted(fitted.source, fitted.version, graph).argmax(axis=1).tolist() == [0, 0, 2, 2]
    assert (
        fitted.source.calibration.summary.no_shift,
        fitted.source.calibration.summary.edge_kappa,
    ) == ((), None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": None}, "y: missing"),
        ({"y": np.zeros(200, dtype=int)}, "two classes or more"),
        ({"y": np.full(200, -1)}, "two classes or more"),
        ({"val_mask": ROWS < 0}, "no labelled node is left to hold out"),
        ({"train_mask": ROWS < 9, "val_mask": ROWS > 7}, r"val_mask\[8\] is true, but so is"),
    ],
)
def test_an_unusable_source_is_refused(change, message):
    with pytest.raises(InvalidInputError, match=message):
        fit([replace(SMALL, **change)], FitSettings())


@pytest.mark.parametrize(("sample", "kind"), [(True, "random"), (False, "generated")])
def test_the_default_memory_holds_real_records_only_beside_a_sample(sample, kind):
    assert fit([steady(nodes=100)], FitSettings(source_sample=sample)).source.memory_kind == kind
