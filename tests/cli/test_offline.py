import csv
import io
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from regraft.adaptation.methods import METHODS
from regraft.graphs.datasets import DATASETS
from regraft.graphs.formats import to_npz
from regraft.memory import MEMORY_KINDS
from regraft.models.backbones import BACKBONES
from regraft.tasks.metrics import score
from regraft.training.bundle import Bundle
from tests.support import METRICS, aimed_at, document, drifted, npz, predicted, steady


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_data_fit_adapt_and_predict(regraft):
    regraft("data csbm --out data")
    assert "held-out nodes" in regraft("fit data/source.npz --out one.regraft").stdout
    adapted = regraft("adapt one.regraft data/2-drifted.npz --out two.regraft --json")
    [report] = json.loads(adapted.stdout)
    assert (report["name"], report["decision"]) == ("2-drifted", "adapted")

    def accuracy(name):
        answers = rows(regraft(f"predict {name}.regraft data/2-drifted.npz").stdout)
        return np.mean([int(row["class"]) for row in answers] == np.load("data/2-drifted.npz")["y"])

    assert accuracy("two") > accuracy("one") + 0.05


def test_fit_options_reach_the_bundle(regraft):
    regraft(
        "fit b.npz --out x.regraft --backbone sage --directed --memory kcenter --no-source-sample"
    )
    source = Bundle.from_bytes(Path("x.regraft").read_bytes()).source
    found = source.architecture.backbone, source.architecture.directed, source.memory_kind
    assert (*found, source.sample) == ("sage", True, "kcenter", None)


def test_a_metric_is_taken_as_people_write_it(regraft):
    assert "expect its macro-F1" in regraft("fit b.npz --out x.regraft --metric Macro-F1").stdout
    assert Bundle.from_bytes(Path("x.regraft").read_bytes()).source.metric == "macro_f1"


def test_fit_warns_of_a_class_so_small_that_its_mean_is_a_record(regraft):
    assert not regraft("fit b.npz --out x.regraft --no-source-sample").stderr
    graph = steady(nodes=100)
    Path("rare.npz").write_bytes(to_npz(replace(graph, y=np.append([4, 4, 4], graph.y[3:]))))
    assert "-1 for class 4," in regraft("fit rare.npz --out x.regraft --no-source-sample").stderr


@pytest.mark.parametrize("metric", METRICS)
def test_evaluate_scores_by_the_models_metric_or_the_one_given(regraft, bundle, metric):
    Path("own.regraft").write_bytes(aimed_at(bundle, metric).to_bytes())
    [own], [given] = (
        json.loads(regraft(f"evaluate {start} a.npz --class-mix source --json").stdout)
        for start in ("own.regraft", f"m.regraft --metric {metric}")
    )
    frozen = score(metric, predicted(bundle.source, bundle.version, drifted()), drifted().y)
    for result in (own, given):
        assert (result["metric"], result["domains"][1]["frozen"]) == (metric, pytest.approx(frozen))
    assert own["domains"][1]["adapted"] >= frozen


def test_evaluate_compares_methods_with_the_frozen_model(regraft):
    line = "evaluate m.regraft a.npz b.npz --method gcal --method none --gate off --seeds 2"
    gcal, none = json.loads(regraft(f"{line} --json").stdout)
    assert [domain["name"] for domain in gcal["domains"]] == ["source", "a", "b"]
    assert gcal["domains"][1]["adapted"] > gcal["domains"][1]["frozen"]
    assert none["average_performance"] == pytest.approx(none["frozen_average_performance"])
    assert none["average_forgetting"] == 0
    assert f"(AP): {100 * gcal['average_performance']:.1f}" in regraft(line).stdout


def test_predictions_are_csv_in_which_ids_stay_text(regraft, bundle):
    graph = steady(nodes=6)
    ids = ["007", 'a,"b"', "=1+1", -5, "é\n", "@x"]
    Path("g.json").write_text(json.dumps(document(graph) | {"node_ids": ids}))
    regraft("predict m.regraft g.json --out p.csv")
    text = Path("p.csv").read_bytes().decode()
    assert text.startswith("id,class,p_0,p_1,p_2\r\n007,")
    assert [row["id"] for row in rows(text)] == ["007", 'a,"b"', "'=1+1", "-5", "é\n", "'@x"]
    expected = np.exp(predicted(bundle.source, bundle.version, graph))
    assert np.float32([row["p_2"] for row in rows(text)]).tolist() == expected[:, 2].tolist()


def test_a_file_name_is_shown_as_it_is(regraft):
    Path("[bold]:smile:.npz").write_bytes(Path("b.npz").read_bytes())
    shown = regraft("adapt m.regraft [bold]:smile:.npz --method none --out x.regraft").stdout
    assert shown.count("[bold]:smile:") == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit cut.npz --out out", "cut.npz: the .npz archive cannot be read"),
        ("fit unlabelled.json --out out", "unlabelled.json: y: missing"),
        ("fit b.npz narrow.npz --out out", "narrow.npz: x: nodes have 2 features"),
        ("fit b.npz --out out --backbone mlp", "backbone: 'mlp' is not one of appnp"),
        ("fit b.npz --out out --metric recall", "'recall' is not one of 'accuracy'"),
        ("fit b.npz --out nowhere/out", "the folder nowhere does not exist"),
        ("fit b.npz --out out --device tpu", "device: expected auto"),
        ("fit b.npz --out b.npz", "b.npz is also an input"),
        ("fit absent.npz --out out", "does not exist"),
        ("adapt m.regraft a.npz narrow.npz --out out", "narrow.npz: x: nodes have 2 features"),
        ("adapt m.regraft a.npz --out out --method magic", "method: 'magic'"),
        ("adapt m.regraft a.npz --out a.npz", "a.npz is also an input"),
        ("adapt a.npz a.npz --out out", "a.npz: the bundle is damaged"),
        ("adapt m.regraft a.npz --out out --selected", "add --learn"),
        ("adapt m.regraft a.npz --out out --learn --method tent", "--learn needs --method auto"),
        ("adapt m.regraft a.npz narrow.npz --out out --learn", "narrow.npz: y[0] is 5"),
        ("evaluate m.regraft a.npz --labels nan", "--labels: nan is not a share"),
        ("evaluate m.regraft a.npz --labels 5", "for 5%, give 0.05"),
        ("evaluate m.regraft a.npz --labels 200%", "'200%' is not a share"),
        ("evaluate m.regraft a.npz --labels 1 --delay -1", "--delay: expected a whole number"),
        ("evaluate m.regraft a.npz --delay 1", "give a share as --labels too"),
        ("predict m.regraft a.npz --domain june --out out", "no correction for 'june'"),
        ("evaluate m.regraft unlabelled.json", "unlabelled.json: y: the graph has no labels"),
        ("evaluate m.regraft narrow.npz", "narrow.npz: y[0] is 5"),
        ("evaluate m.regraft b.npz --metric auc", "'auc' is not one of 'accuracy'"),
        ("evaluate m.regraft one.npz --metric roc_auc", "one.npz: y: ROC-AUC needs labels of two"),
        ("evaluate m.regraft one.npz --metric average_precision", "needs labels of two classes"),
        ("predict m.regraft m.regraft", "a graph is a file ending in"),
        ("predict m.regraft a.npz --out m.regraft", "m.regraft is also an input"),
        ("predict m.regraft a.npz --edge-mask a.npz", "--edge-mask: a.npz is also an input"),
        ("data karate --out out", "'karate' is not one of"),
        ("data twitch --out out --from .", "holds neither twitch/DE/"),
        ("serve --port 0 --store postgres://db", "store: expected redis://HOST or sqlite:///PATH"),
        ("serve --port 0 --store sqlite:///a.npz", "a.npz cannot be opened"),
        ("serve a.npz --port 0 --store sqlite:///out", "a.npz: the bundle is damaged"),
        ("predict m.regraft a.npz --out -", "name a file"),
        ("adapt m.regraft a.npz --out out --class-mix 1,0", "class_mix: expected"),
        ("worker --blobs memory://blobs", "blobs: "),
        ("status --url localhost:8000", "must start with http://"),
    ],
)
def test_bad_input_gets_one_message_and_exit_2(regraft, line, message):
    Path("cut.npz").write_bytes(Path("a.npz").read_bytes()[:-30])
    Path("unlabelled.json").write_text(json.dumps(document(drifted(nodes=9))))
    Path("narrow.npz").write_bytes(npz(x=[[1, 2]], edge_index=[], y=[5]))
    Path("one.npz").write_bytes(to_npz(steady(nodes=9, class_shares=(0, 1, 0))))
    result = regraft(line, exit_code=2)
    assert message in result.stderr and not result.stdout and not Path("out").exists()


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("adapt", METHODS),
        ("fit", BACKBONES),
        ("fit", MEMORY_KINDS),
        ("fit", METRICS),
        ("evaluate", METRICS),
        ("data", DATASETS),
    ],
)
def test_help_names_every_choice(regraft, command, names):
    shown = regraft(f"{command} --help").stdout
    assert [name for name in names if name not in shown] == []


def test_help_and_the_client_load_neither_torch_nor_scipy():
    code = "import sys, regraft.cli.main, regraft.clients.http; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "httpx" in loaded and not {"torch", "scipy"} & set(loaded)
