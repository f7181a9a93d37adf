"""What `pip install ./client` gives, played by a Python that can import nothing else."""

import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions, requires
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.live import ADMIN_KEY

ROOT = Path(__file__).parents[2]
FULL, LIGHT = (
    tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    for folder in (ROOT, ROOT / "client")
)
SESSION = """
from regraft import Client
assert "numpy" not in sys.modules
graph = {"x": [[1.0] * 16] * 3, "node_ids": ["a", "b", 3], "edges": [["a", 3]]}
url, key, tables = sys.argv[1:]
with Client(url, key) as client:
    client.upload("copy", client.download("m"))
    client.submit("copy", "a", graph)
    client.add_labels("copy", "a", {"b": 1})
    print(client.predict("copy", graph).ids.tolist(), client.domain("copy", "a").status)
    client.predict("m", tables)
"""


def installed_with(requirements):
    names = set()
    for requirement in map(Requirement, requirements):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            names |= {canonicalize_name(requirement.name)}
            names |= installed_with(requires(requirement.name) or [])
    return names


def run_light(code, *arguments):
    light = installed_with(LIGHT["dependencies"]) | {"regraft"}
    absent = [
        module
        for module, owners in packages_distributions().items()
        if light.isdisjoint(map(canonicalize_name, owners))
    ]
    assert {"torch", "pandas", "fastapi", "click"} <= set(absent)
    code = f"import sys; sys.modules.update(dict.fromkeys({absent}))\n{code}"
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_it_is_a_part_of_the_full_install():
    assert set(LIGHT["dependencies"]) < set(FULL["dependencies"])
    assert all(LIGHT[key] == FULL[key] for key in ("version", "requires-python"))


def test_the_client_works_and_says_what_tables_need(client, url, tmp_path):
    (tmp_path / "nodes.csv").write_text("id,size\na,1\n")
    (tmp_path / "edges.csv").write_text("source,target\n")
    run = run_light(SESSION, url, ADMIN_KEY, tmp_path)
    assert "pip install pandas" in run.stderr.splitlines()[-1], run.stderr
    assert run.stdout == "['a', 'b', 3] queued\n", run.stderr


def test_the_program_says_what_it_lacks():
    module, function = LIGHT["scripts"]["regraft"].split(":")
    run = run_light(f"import {module}; {module}.{function}()", "serve")
    assert run.returncode == 1 and run.stderr.count("\n") == 1 and "pip install ." in run.stderr
