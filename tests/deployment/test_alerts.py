import re
import subprocess
from contextlib import closing

import pytest
import yaml
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from regraft.models.devices import CPU
from regraft.service.artifacts import Artifacts
from regraft.service.http.app import create_app
from regraft.service.service import Service
from regraft.service.store.storage import Storage
from regraft.service.worker.loop import Worker
from tests.deployment.files import PROMETHEUS
from tests.programs import require
from tests.support import document, drifted

GROUPS = yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"]
RULES = {rule["alert"]: rule["expr"] for group in GROUPS for rule in group["rules"]}


@pytest.fixture(scope="module")
def samples(bundle, tmp_path_factory):
    """From a server that has predicted, adapted and given a 5xx reply."""
    folder, graph = tmp_path_factory.mktemp("alerts"), document(drifted(nodes=200))
    with closing(Storage(f"sqlite:///{folder}/store.db", str(folder / "blobs"))) as storage:
        artifacts = Artifacts(storage, CPU)
        with TestClient(create_app(Service(artifacts))) as api:
            api.put("/v1/models/m", content=bundle.to_bytes())
            api.post("/v1/models/m/predict", json=graph)
            api.put("/v1/models/m/domains/a?method=tent&gate=off", json=graph)
            Worker(artifacts, lease_seconds=30, most_attempts=1, blob_grace_seconds=0).work_once()
            api.put("/v1/models/m/domains/a/labels", json={"labels": [0] * 200})
            exported = api.get("/metrics").text
            (folder / "blobs").rename(folder / "gone")
            assert api.get("/v1/models/m/versions/0/bundle").is_server_error
            texts = (exported, api.get("/metrics").text)
    families = [family for text in texts for family in text_string_to_metric_families(text)]
    return [sample for family in families for sample in family.samples]


@pytest.mark.parametrize("line", ["check config prometheus.yml", "test rules alerts.test.yml"])
def test_promtool_agrees(line):
    require("promtool")
    subprocess.run(["promtool", *line.split()], cwd=PROMETHEUS, check=True)


@pytest.mark.parametrize("alert", RULES)
def test_a_rule_selects_series_that_a_server_exports(alert, samples):
    for name, selector in re.findall(r'(regraft_\w+)(\{.*?"\})?', RULES[alert]):
        found = [sample.labels for sample in samples if sample.name == name]
        for label, is_pattern, value in re.findall(r'(\w+)=(~?)"(.*?)"', selector):
            pattern = value if is_pattern else re.escape(value)
            found = [labels for labels in found if re.fullmatch(pattern, labels.get(label, ""))]
        assert found, f"{name}{selector}"
