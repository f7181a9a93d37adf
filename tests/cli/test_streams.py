"""From one table with times to a backtest and a server, by the commands and from Python."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import regraft as api
from regraft.cli.main import main
from regraft.cli.server_options import WorkerSettings
from regraft.cli.serving import ServerSettings, running

FLAGS = "--id film --label rated=R --time year --link boss --by year --until 2002"


def films():
    rng = np.random.default_rng(0)
    bosses = rng.integers(60, size=300)
    rated = np.where(bosses % 2, "R", rng.choice(["G", "PG"], 300)).astype(object)
    gore = np.where(rng.random(300) < 0.1, np.nan, rng.normal(3 * (bosses % 2)))
    frame = pd.DataFrame({"film": [f"f{at}" for at in range(300)], "boss": bosses, "gore": gore})
    years = 2000 + np.arange(300) % 6
    return frame.assign(year=years, rated=np.where(years == 2005, None, rated))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    films().to_csv((folder := tmp_path_factory.mktemp("films")) / "f.csv.gz", index=False)
    for line in (
        f"inspect {folder}/f.csv.gz {FLAGS} --out {folder}/f.toml",
        f"fit {folder}/f.csv.gz --layout {folder}/f.toml --out {folder}/f.regraft",
    ):
        result = CliRunner().invoke(main, line, catch_exceptions=False)
        assert result.exit_code == 0, result.output
    assert "by year from 2000 to 2002" in result.stdout
    return folder


def test_a_backtest_scores_the_labelled_periods_after_the_source(regraft, folder):
    result = regraft(f"evaluate {folder}/f.regraft {folder}/f.csv.gz --method none --json")
    [backtest] = json.loads(result.stdout)
    assert [domain["name"] for domain in backtest["domains"]] == ["source", "2003", "2004"]
    assert backtest["frozen"] > 0.8 and "without labels are left out: '2005'" in result.stderr
    model = api.fit(films(), layout=folder / "f.toml", device="cpu")
    with pytest.warns(UserWarning, match="left out: '2005'"):
        periods = api.periods(model, films(), scorable=True)
    found = model.evaluate(*periods.values(), names=list(periods), method="none")
    assert found.frozen == pytest.approx(backtest["frozen"])


def test_predict_answers_each_row_once_in_its_period(regraft, folder):
    rows = list(
        csv.DictReader(io.StringIO(regraft(f"predict {folder}/f.regraft {folder}/f.csv.gz").stdout))
    )
    assert len(rows) == 300
    assert {row["id"]: int(row["period"]) for row in rows} == dict(
        films()[["film", "year"]].to_numpy()
    )


def test_adapt_takes_the_periods_that_are_asked_for(regraft, folder):
    line = f"adapt {folder}/f.regraft {folder}/f.csv.gz --method none --out x --json --after 2003"
    assert [step["name"] for step in json.loads(regraft(line).stdout)] == ["2004", "2005"]
    assert "--by needs times" in regraft("adapt m.regraft a.npz --out x --by year", 2).stderr


def test_a_server_tells_its_clients_how_to_read_a_table(regraft, folder, tmp_path):
    worker, table = (
        WorkerSettings(f"sqlite:///{tmp_path}/store.db", device="cpu"),
        folder / "f.csv.gz",
    )
    films().query("year == 2003").to_csv("audit.csv", index=False)
    with (
        running([folder / "f.regraft"], ServerSettings(), worker) as url,
        api.Client(url) as client,
    ):
        regraft(f"send f {table} --method none --until 2004 --url {url}")
        assert [domain.name for domain in client.domains("f")] == ["2003", "2004"]
        assert "2003 has 50 random labels" in regraft(f"label f 2003 audit.csv --url {url}").stdout
        asked = regraft(f"ask f {table} --after 2004 --version 0 --url {url}").stdout
        assert list(api.periods(client.model("f"), table)) == ["2003", "2004", "2005"]
    own = regraft(f"predict {folder}/f.regraft {table} --after 2004").stdout
    pd.testing.assert_frame_equal(
        *(pd.read_csv(io.StringIO(text)) for text in (asked, own)), atol=1e-5
    )


def test_inspect_tells_how_each_column_is_read_and_what_would_mislead(regraft):
    frame = films()
    frame = frame.assign(row=range(300), flag=np.arange(300) == 7, cut=frame["rated"].eq("R") * 9)
    frame.assign(cert=frame["rated"], noise=np.arange(300) % 7).to_csv("t.csv", index=False)
    found = json.loads(regraft(f"inspect t.csv {FLAGS} --json").stdout)
    assert {column["name"]: column["read_as"] for column in found["columns"]} == {
        **{"film": "id", "boss": "link", "year": "time", "rated": "label"},
        **dict.fromkeys(("gore", "flag", "cut", "noise"), "numbers"),
        "row": "left out: a running number",
        "cert": "categories: 'G', 'PG', 'R'",
    }
    assert [period["is_source"] for period in found["periods"]] == [True] * 3 + [False] * 3
    running_number, constant, giveaway = found["warnings"]
    assert "'row' is left out" in running_number and "'flag' is nearly constant" in constant
    assert giveaway.startswith("'cut', 'cert' gives the label away")
    assert "It has 200 nodes" in regraft("inspect b.npz").stdout


def test_bad_flags_get_one_message(regraft):
    films().to_csv("t.csv", index=False)
    Path("bad.toml").write_text("by = 'decade'")
    for line, message in (
        ("--label ratd=R", "no column 'ratd'; did you mean 'rated'?"),
        ("--label rated --by year", "--by needs times"),
        ("--label rated --until 2002", "give --by too"),
        ("--label rated --time year --by year --until 1990", "it starts in 2000"),
        ("--layout bad.toml", "bad.toml: layout: by: Input should be"),
    ):
        assert message in regraft(f"fit t.csv --out x {line}", exit_code=2).stderr
