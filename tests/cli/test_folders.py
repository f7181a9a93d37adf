import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from regraft.cli.main import main
from regraft.cli.server_options import WorkerSettings
from regraft.cli.serving import ServerSettings, running
from regraft.clients.http import Client
from regraft.training.bundle import Bundle
from tests.support import steady

CLASSES = np.array(["ok", "fraud", "+bonus"])


def save(folder, seed, lands=("DE", "FR"), **options):
    graph = steady(seed, nodes=150)
    ids = np.array([f"{row:04}" for row in range(graph.num_nodes)])
    nodes = pd.DataFrame(graph.x).add_prefix("f")
    # The name is also a key of the bundle's manifest.
    nodes = nodes.assign(id=ids, label=CLASSES[graph.y], classes=np.resize(lands, len(ids)))
    edges = pd.DataFrame(ids[graph.edge_index.T], columns=["source", "target"])
    Path(folder).mkdir()
    nodes.sample(frac=1, axis=1, random_state=seed).to_csv(f"{folder}/nodes.csv", **options)
    edges.to_csv(f"{folder}/edges.csv", **options)
    return nodes


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    save(folder / "source", 0, index=False)
    line = ["fit", str(folder / "source"), "--out", str(folder / "shop.regraft")]
    said = CliRunner().invoke(main, line, catch_exceptions=False).stdout
    assert "'+bonus', 'fraud', 'ok'" in said and "'classes' is text" in said
    return folder / "shop.regraft"


def test_predict_adapt_and_evaluate_take_folders(regraft, shop):
    nodes = save("2024.01", 1, ("DE", "FR", "CH"), sep=";", decimal=",", index=False)
    result = regraft(f"predict {shop} 2024.01/")
    assert "never saw 'CH', so 50 of 150 nodes" in result.stderr
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert [row["id"] for row in rows] == nodes["id"].tolist()
    right = np.mean([row["class"] for row in rows] == nodes["label"].replace("+bonus", "'+bonus"))
    [backtest] = json.loads(regraft(f"evaluate {shop} 2024.01 --method none --json").stdout)
    assert backtest["domains"][1]["frozen"] == pytest.approx(right) and right > 0.7
    [step] = json.loads(regraft(f"adapt {shop} 2024.01/ --method none --out x --json").stdout)
    assert step["name"] == backtest["domains"][1]["name"] == "2024.01"


def test_no_file_of_an_input_folder_is_overwritten(regraft, shop):
    save("g", 1, index=False)
    Path("link.csv").symlink_to("g/edges.csv")
    for line in (f"predict {shop} g --out link.csv", "fit g --out g/nodes.csv"):
        assert "is a file of the input folder g" in regraft(line, exit_code=2).stderr
    regraft(f"predict {shop} g --out g/answers.csv")


def test_send_encodes_text_as_the_served_model_learnt_it(regraft, shop, tmp_path):
    save("2024.02", 2, ("FR",), index=False)
    bundle = Bundle.from_bytes(shop.read_bytes())
    plain = bundle.source.architecture.model_copy(update={"categories": {}})
    retrained = replace(bundle, source=replace(bundle.source, architecture=plain))
    worker = WorkerSettings(f"sqlite:///{tmp_path}/store.db", device="cpu")
    with running([shop], ServerSettings(), worker) as url, Client(url) as client:
        regraft(f"send shop 2024.02 --method none --url {url}")
        assert [(d.name, d.status) for d in client.domains("shop")] == [("2024.02", "done")]
        assert client.model("shop").categories == {"classes": ["DE", "FR"]}
        reply = httpx.post(f"{url}/v1/models/shop/versions", content=retrained.to_bytes())
        assert reply.json()["error"].startswith("categories: the bundle has {}")
