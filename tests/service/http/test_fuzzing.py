"""schemathesis sends what the OpenAPI document allows, and what it forbids."""

import subprocess
import sys

import httpx
import pytest

from regraft.service.http.app import create_app
from regraft.service.http.server import listen, serving
from regraft.service.service import Service
from regraft.training.fit import FitSettings, fit
from tests.support import parse

# The document's example has two features, so some of what is sent gets past validation.
GRAPH = {"x": [[5, 1], [4, 1], [0, 2], [1, 3]], "edge_index": [[0, 2], [1, 3]], "y": [0, 0, 1, 1]}
CHECKS = (
    "not_a_server_error,status_code_conformance,"
    "content_type_conformance,response_schema_conformance"
)
CONFIG = """
[parameters]
"path.model" = "m"
"path.name" = "a"
"query.wait" = 0

[[operations]]
include-name = "DELETE /v1/models/{model}"
parameters = { "path.model" = "other" }

[[operations]]
include-name = "DELETE /v1/models/{model}/domains/{name}"
parameters = { "path.model" = "m", "path.name" = "b" }
"""


@pytest.mark.system
def test_no_request_gets_a_5xx_a_hang_or_an_undocumented_reply(worker, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    bundle = fit([parse(**GRAPH)], FitSettings()).to_bytes()
    with (
        listen("127.0.0.1", 0) as listener,
        serving(create_app(Service(worker.artifacts)), listener, drain_seconds=1) as url,
        httpx.Client(base_url=f"{url}/v1/models", trust_env=False) as api,
    ):
        for model in ("m", "other"):
            api.put(model, content=bundle).raise_for_status()
        for name in "ab":
            api.put(f"m/domains/{name}?method=tent&gate=off", json=GRAPH).raise_for_status()
            worker.work_once()
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{url}/openapi.json"]
        command += [f"--checks={CHECKS}", "--phases=examples,coverage,fuzzing", "--seed=0"]
        command += ["--max-examples=15", "--request-timeout=30", "--suppress-health-check=all"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
        reached = httpx.get(f"{url}/metrics", trust_env=False).text
    for route in ("/v1/models/{model}/predict", "/v2/models/{model}/infer"):
        assert f'route="{route}",status="200"' in reached
