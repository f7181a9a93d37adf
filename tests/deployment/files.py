"""The deployment files, read as their own programs would read them."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml
from dockerfile_parse import DockerfileParser

from tests.programs import require

ROOT = Path(__file__).parents[2]
KUBERNETES = ROOT / "examples/kubernetes"
PROMETHEUS = ROOT / "examples/prometheus"


class Image:
    def __init__(self):
        with (ROOT / "docker/Dockerfile").open("rb") as file:
            parser = DockerfileParser(fileobj=file)
            self._steps, self.variables = parser.structure, dict(parser.envs)
        [entrypoint] = self.values("ENTRYPOINT")
        copied = {words[-1]: ROOT / words[-2] for words in map(str.split, self.values("COPY"))}
        self.entrypoint = [str(copied.get(word, word)) for word in json.loads(entrypoint)]

    def values(self, instruction):
        return [step["value"] for step in self._steps if step["instruction"] == instruction]


def compose_services(*options, **host_variables):
    """Neither the developer's variables nor their .env have a say."""
    require("docker-compose")
    if _compose("version", "--short").startswith("1."):
        pytest.skip("docker-compose is older than version 2")
    listed = _compose(
        f"--env-file={os.devnull}", *options, "config", "--format=json", **host_variables
    )
    return json.loads(listed)["services"]


def manifests():
    texts = [path.read_text() for path in sorted(KUBERNETES.glob("*.yaml"))]
    return [document for text in texts for document in yaml.safe_load_all(text)]


def _compose(*arguments, **variables):
    return subprocess.check_output(
        ["docker-compose", *arguments],
        cwd=ROOT,
        env={"PATH": os.environ["PATH"], **variables},
        text=True,
    )
