import csv
import io
import json

import numpy as np
import pytest
from click.testing import CliRunner

from regraft.api.model import Model
from regraft.cli import explaining, predicting
from regraft.errors import InvalidInputError
from regraft.models.devices import CPU
from tests.support import document, steady

GRAPH = steady(nodes=40)
IDS = [f"=cmd({at})" for at in range(40)]


@pytest.fixture
def run(tmp_path, monkeypatch, bundle_file):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "g.json").write_text(json.dumps(document(GRAPH) | {"node_ids": IDS}))
    return lambda command, *more: CliRunner().invoke(
        command, [str(bundle_file), "g.json", *more], catch_exceptions=False
    )


def test_explain_writes_the_ranking_with_ids_that_no_spreadsheet_runs(run, bundle):
    result = run(explaining.explain, "--node", IDS[3], "--top", "2")
    expected = Model(bundle, CPU).explain(GRAPH, 3, top=2)
    rows, listed = list(csv.DictReader(io.StringIO(result.stdout))), expected.inputs()
    assert [float(row["effect"]) for row in rows] == pytest.approx(
        [one.effect for one in listed + expected.neighbours], abs=1e-4
    )
    assert {row["kind"] for row in rows} == {"feature", "edge", "neighbour"}
    assert all(row["node"].startswith("'=") and row["target"][:1] in "'" for row in rows)
    assert f"gets the class {expected.label!r}" in result.stderr
    assert json.loads(run(explaining.explain, "--node", IDS[3], "--json").stdout)["id"] == IDS[3]


def test_embed_writes_csv_or_npz(run, bundle):
    expected = Model(bundle, CPU).embed(GRAPH).embeddings
    header, *rows = csv.reader(io.StringIO(run(explaining.embed).stdout))
    assert header[:2] == ["id", "h_0"] and [row[0] for row in rows] == [f"'{one}" for one in IDS]
    assert np.array_equal(np.float32([row[1:] for row in rows]), expected)
    run(explaining.embed, "--out", "h.npz")
    with np.load("h.npz") as stored:
        assert np.array_equal(stored["embeddings"], expected) and stored["node_ids"].tolist() == IDS


def test_an_input_is_never_overwritten(run):
    with pytest.raises(InvalidInputError, match="also an input"):
        run(explaining.embed, "--out", "g.json")


def test_a_graph_with_times_is_cut_as_it_is_for_a_prediction(run, tmp_path):
    times = {"node_ids": IDS, "time": [0] * 20 + [1] * 20}
    (tmp_path / "g.json").write_text(json.dumps(document(GRAPH) | times))
    predicted, embedded = (
        list(csv.DictReader(io.StringIO(run(command, "--by", "step").stdout)))
        for command in (predicting.predict, explaining.embed)
    )
    rows = [[(row["id"], row["period"]) for row in table] for table in (predicted, embedded)]
    assert rows[0] == rows[1] and len({period for _, period in rows[0]}) == 2
    found = json.loads(run(explaining.explain, "--by", "step", "--node", IDS[3], "--json").stdout)
    assert found["probability"] == pytest.approx(float(predicted[3][f"p_{found['label']}"]))
