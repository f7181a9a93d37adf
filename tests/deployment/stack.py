"""Compose's services as plain processes, on loopback and in a temporary folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

from benchmarks.operations.processes import Program, free_port
from tests.deployment.files import Image


class Container(Program):
    """It is ready once its own health check passes."""

    def __init__(self, command, check, log, variables):
        super().__init__(command, log, variables)
        self._check = check

    def is_ready(self):
        environment = {**os.environ, **self.variables}
        return subprocess.run(self._check, env=environment, capture_output=True).returncode == 0


class Stack:
    def __init__(self, services, folder):
        self._services, self._folder = services, folder
        self._ports = {"8000": str(free_port()), "6379": str(free_port())}
        self.url = f"http://127.0.0.1:{self._ports['8000']}"

    def container(self, name, replica=1):
        service, own = self._services[name], self._folder / f"{name}-{replica}"
        mounts = {v["target"]: self._folder / v["source"] for v in service["volumes"]}
        mounts |= {target: own / Path(target).name for target in service.get("tmpfs", ())}
        for folder in (own, *mounts.values()):
            folder.mkdir(parents=True, exist_ok=True)
        moves = {"0.0.0.0": "127.0.0.1", "//redis": "//127.0.0.1", **self._ports, **mounts}
        pattern = re.compile("|".join(map(re.escape, moves)))

        def moved(text):
            return pattern.sub(lambda match: str(moves[match[0]]), text)

        command, variables = [*map(moved, service["command"])], service.get("environment", {})
        if "build" in service:
            image = Image()
            command, variables = [*image.entrypoint, *command], image.variables | variables
        else:
            command += ["--bind", "127.0.0.1"]  # Redis, which has no network of its own here
        variables = {key: moved(value) for key, value in variables.items() if value is not None}
        variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        kind, *check = map(moved, service["healthcheck"]["test"])
        check = ["/bin/sh", "-c", *check] if kind == "CMD-SHELL" else check
        return Container(command, check, own / f"{name}.log", variables)
