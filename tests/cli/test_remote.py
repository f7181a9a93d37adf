import json
import socket
from pathlib import Path

import numpy as np
import pytest

from regraft.cli.server_options import WorkerSettings
from regraft.cli.serving import ServerSettings, running
from regraft.clients import connection
from regraft.clients.http import Client
from tests.support import aimed_at, npz, steady


@pytest.fixture(scope="module")
def url(bundle_file, tmp_path_factory):
    store = f"sqlite:///{tmp_path_factory.mktemp('store')}/store.db"
    with running([bundle_file], ServerSettings(), WorkerSettings(store, device="cpu")) as address:
        yield address


def test_send_then_status(regraft, url, monkeypatch):
    monkeypatch.setenv("REGRAFT_URL", url)
    Path("narrow.npz").write_bytes(npz(x=[[1, 2]], edge_index=[]))
    assert "narrow.npz: x:" in regraft("send m a.npz narrow.npz", exit_code=2).stderr
    assert "also makes a domain" in regraft("send m a.npz a.npz", exit_code=2).stderr
    assert "No domain yet" in regraft("status m").stdout

    sent = regraft("send m a.npz b.npz").stdout
    assert "adapted" in sent and regraft("send m a.npz b.npz").stdout == sent
    Path("c.npz").write_bytes(Path("b.npz").read_bytes())
    assert "other settings" in regraft("send m c.npz a.npz --method tent", exit_code=2).stderr
    report = json.loads(regraft("status m --json").stdout)
    assert [domain["name"] for domain in report["domains"]] == ["a", "b"]
    assert report["forgetting"]["version"] == report["model"]["version"] >= 1
    assert report["domains"][0]["reason"] in " ".join(regraft("status m").stdout.split())
    assert "appnp" in regraft("status").stdout
    assert "no model 'other'" in regraft("status other", exit_code=2).stderr


def test_status_names_the_metric_and_says_why_a_score_is_missing(regraft, url, bundle):
    with Client(url) as client:
        client.upload("ranker", aimed_at(bundle, "roc_auc").to_bytes())
        regraft(f"send ranker a.npz b.npz --method none --url {url}")
        client.add_labels("ranker", "a", np.ones(900, dtype=int))
        measured = client.add_labels("ranker", "b", steady(nodes=200).y).measured
    shown = regraft(f"status ranker --url {url}").stdout
    assert "measured ROC-AUC" in shown and shown.count("→") == 1
    assert f"→ {100 * measured.after:.1f}" in shown
    assert "Note: a: measured has no scores: ROC-AUC needs labels of two classes." in shown
    assert "ROC-AUC" in regraft(f"status --url {url}").stdout


def test_labels_teach_through_a_rerun_and_a_prediction_can_be_pinned(
    regraft, url, bundle, monkeypatch
):
    monkeypatch.setenv("REGRAFT_URL", url)
    with Client(url) as client:
        client.upload("pupil", bundle)
    assert "no domain of 'pupil' is done" in regraft("rerun pupil", exit_code=2).stderr
    regraft("send pupil b.npz")
    rows = (f"{node},{label}\n" for node, label in enumerate(steady(nodes=200).y[:50]))
    Path("late.csv").write_text("id,label\n" + "".join(rows))
    assert "b has 50 selected labels" in regraft("label pupil b late.csv --selected").stdout
    shown = regraft("label pupil b late.csv --rerun").stdout
    assert "b has 50 random labels" in shown and "learnt from 50 late labels" in shown

    assert "b: labels score only its first run" in regraft("status pupil").stdout

    asked = regraft("ask pupil a.npz --domain b")
    assert "with the correction of b" in asked.stderr and asked.stdout.count("\n") == 901
    regraft("ask pupil a.npz --domain source --version 0 --out served.csv")
    regraft("predict m.regraft a.npz --out local.csv")
    served, local = (np.loadtxt(f"{n}.csv", delimiter=",", skiprows=1) for n in ("served", "local"))
    np.testing.assert_allclose(served, local, atol=1e-5)

    settings = json.loads(regraft("configure pupil --no-learn-from-labels").stdout)
    assert {
        "publish": "auto",
        "learn_from_labels": False,
        "decision": None,
    }.items() < settings.items()
    assert "the learners no longer serve" in regraft("rerun pupil").stdout
    Path("late.csv").write_text("id,label\n0,\n")
    assert "Versions that learnt from" in regraft("label pupil b late.csv").stdout


def test_a_local_server_is_not_asked_for_through_a_proxy(regraft, url, monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{unheard.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        assert "appnp" in regraft(f"status --url {url}").stdout


def test_a_busy_port_is_named(regraft, url):
    port = url.rpartition(":")[2]
    assert f"port {port}" in regraft(f"serve --port {port}", exit_code=2).stderr


def test_no_server_is_one_message(regraft, monkeypatch):
    monkeypatch.setattr(connection, "sleep", lambda seconds: None)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        result = regraft(f"status --url http://127.0.0.1:{unheard.getsockname()[1]}", exit_code=1)
    assert "is `regraft serve` running" in result.stderr


def test_another_bundle_under_a_known_name_stops_serve(regraft, private_bundle):
    store = "sqlite:///store.db"
    with running(
        [Path("m.regraft")], ServerSettings(no_worker=True), WorkerSettings(store, device="cpu")
    ):
        Path("m.regraft").write_bytes(private_bundle.to_bytes())
    result = regraft(f"serve m.regraft --port 0 --store {store}", exit_code=2)
    assert "already has a model 'm', from another bundle" in result.stderr


def test_labels_are_requested_as_a_csv_that_comes_back_filled_in(regraft, url, monkeypatch):
    monkeypatch.setenv("REGRAFT_URL", url)
    regraft("send m b.npz")
    told = regraft("label-requests m b --count 30 --out form.csv").stderr
    header, *rows = Path("form.csv").read_text().split()
    y = np.load("b.npz")["y"]
    Path("form.csv").write_text("\n".join([header, *(f"{r}{y[int(r[:-1])]}" for r in rows)]))
    assert "may hold labels" in regraft("label-requests m b --out form.csv", exit_code=2).stderr
    shown = regraft(told.partition("run: regraft ")[2].replace(" --rerun", "")).stdout
    assert "b has 30 random or requested labels" in shown and "is now estimated at" in shown
    assert regraft("ask m b.npz --calibrated --coverage 0.8").stdout.split()[0].endswith(",set")
    assert "two classes" in regraft("configure m --decision flag_share=0.1", exit_code=2).stderr
