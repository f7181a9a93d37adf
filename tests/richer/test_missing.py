"""Missing values."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import regraft
from regraft.errors import InvalidGraphError
from regraft.graphs.formats import from_json, from_npz, to_npz
from regraft.graphs.graph import Graph
from regraft.models.encoding.imputation import Imputer
from tests.support import FEATURES, steady

NAMES = tuple(f"f{at}" for at in range(FEATURES))


def blanked(graph, share, columns=slice(None)):
    x, rng = graph.x.copy(), np.random.default_rng(0)
    x[:, columns] = np.where(rng.random(x[:, columns].shape) < share, np.nan, x[:, columns])
    return replace(graph, x=x, feature_names=NAMES)


@pytest.fixture(scope="module")
def model():
    return regraft.load(regraft.fit(blanked(steady(-1), 0.2)).to_bytes())


def test_null_nan_and_a_sparse_nan_are_the_same():
    given = json.dumps({"x": [[1, None, 0, 0, 0, 0, 0, 0]] + [[0] * 8] * 2, "edge_index": []})
    graph = from_json(given.encode())
    assert sparse.issparse(graph.x) and np.isnan(graph.x[0, 1])
    copies = from_json(given.replace("null", "NaN").encode()), from_npz(to_npz(graph))
    assert {copy.digest() for copy in copies} == {graph.digest()}


def test_a_model_that_met_none_refuses_them_with_advice_unless_allowed():
    source, graph = blanked(steady(-1, nodes=200), 0), blanked(steady(1, nodes=200), 0)
    graph.x[3, 1] = np.nan
    with pytest.raises(InvalidGraphError, match=r"x\[3\]\[1\], 'f1' of node 3, .* --missing allow"):
        regraft.fit(source).predict(graph)
    assert (regraft.fit(source, missing="allow").predict(graph).labels == graph.y).mean() > 0.85


def test_infinity_is_always_refused(model):
    with pytest.raises(InvalidGraphError, match=r"x\[0\]\[0\] is inf"):
        model.predict({"x": np.full((1, FEATURES), np.inf), "edge_index": []})


def test_a_gap_gets_what_its_other_columns_imply_whatever_the_layout():
    a, b = np.random.default_rng(0).normal(size=(2, 500))
    x = np.column_stack([a, b, 10 + a + b, np.zeros((500, 30))]).astype(np.float32)
    source = Graph(x, np.zeros((2, 0), np.int64))
    imputer, gappy = Imputer.learn(source, np.zeros(500, int), types=0), x.copy()
    gappy[::2, 2] = gappy[1::2, 0] = gappy[:, 5] = np.nan
    for given in (gappy, sparse.csr_array(gappy)):
        np.testing.assert_allclose(imputer.filled(replace(source, x=given)).toarray(), x, atol=0.15)


def test_a_gap_gets_what_its_neighbours_imply():
    x = np.sin(np.arange(400, dtype=np.float32) / 10)[:, None]
    chain = Graph(x, np.array([np.arange(399), np.arange(1, 400)]))
    gappy = np.where(np.arange(400)[:, None] % 3 == 1, np.nan, x)
    filled = Imputer.learn(chain, np.zeros(400, int), types=0).filled(replace(chain, x=gappy))
    np.testing.assert_allclose(filled, x, atol=0.03)


def test_being_missing_is_information():
    def told_by_gaps(seed):
        rng = np.random.default_rng(seed)
        x, y = rng.normal(size=(300, 2)), rng.integers(2, size=300)
        x[y == 1, 0] = np.nan
        return {"x": x, "edge_index": [], "y": y}

    later = told_by_gaps(1)
    assert (regraft.fit(told_by_gaps(0)).predict(later).labels == later["y"]).mean() > 0.98


def test_a_column_that_empties_is_a_shift_and_the_usual_gaps_are_not(model):
    usual = blanked(steady(1), 0.2)
    assert not model.shift(usual).shifted
    report = model.shift(blanked(usual, 0.5, columns=[4]))
    assert report.shifted
    assert "'f4' has unknown or empty values more often" in report.warnings


def test_nodes_with_no_value_at_all_are_answered_adapted_to_and_learnt_from(model):
    model, graph = regraft.load(model.to_bytes()), blanked(steady(1, nodes=300), 0.3)
    graph.x[:20] = np.nan
    model.adapt(graph, gate="off")
    model.add_labels(graph.y)
    assert "300 late labels" in model.rerun().reason
    assert (regraft.load(model.to_bytes()).predict(graph).labels == graph.y).mean() > 0.85
