"""Servers and workers on one store, and a view of that store from outside them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.operations import workload
from benchmarks.operations.api import Api
from benchmarks.operations.processes import Launch, Program, Redis, Server, Worker, spawn, until
from regraft.service.store.storage import Storage


@dataclass(frozen=True)
class Plan:
    store: str  # sqlite or redis
    servers: int
    workers: int
    settings: Mapping[str, object]  # each becomes a REGRAFT_* variable
    launch_server: Launch = spawn
    launch_worker: Launch = spawn
    redis_options: Sequence[str] = ()


@dataclass(frozen=True)
class Cluster:
    data: Path
    redis: Redis | None
    servers: list[Server]
    workers: list[Worker]
    apis: list[Api]  # one for each server
    storage: Storage

    @property
    def api(self) -> Api:
        return self.apis[0]

    @property
    def blobs(self) -> Path:
        return self.data / "blobs"

    @property
    def sqlite_file(self) -> Path:
        return self.data / "store.db"

    @property
    def programs(self) -> list[Program]:
        return [*filter(None, [self.redis]), *self.servers, *self.workers]

    def add_model(self, name: str, **retention: int) -> None:
        self.api.put(name, content=workload.bundle()).raise_for_status()
        self.api.patch(name, json={"retention": retention}).raise_for_status()

    def drain(self) -> None:
        until(lambda: not any(state.queue_length() for state in self.storage.store.read_all()))

    def log_sizes(self) -> dict[Path, int]:
        return {program.log: program.log.stat().st_size for program in self.programs}

    def logged(self, *phrases: str, since: Mapping[Path, int] | None = None) -> int:
        """How often, through all restarts."""
        count = 0
        for program in self.programs:
            with program.log.open("rb") as log:
                log.seek(since[program.log] if since else 0)
                count += sum(map(log.read().decode(errors="replace").count, phrases))
        return count

    def tracebacks(self) -> Iterator[str]:
        """The last line of each. regraft logs one only for a fault that it did not foresee."""
        for program in (*self.servers, *self.workers):
            for line in program.log.read_text(errors="replace").splitlines():
                if "Traceback" in line:
                    with suppress(ValueError, KeyError):
                        line = json.loads(line)["exc_info"].splitlines()[-1]
                    yield f"{program.log.stem}: {line}"


@contextmanager
def running(plan: Plan, folder: Path) -> Iterator[Cluster]:
    """Logs gather in ``folder``, and all that is stored in its folder ``data``."""
    data, redis = folder / "data", None
    with ExitStack() as stack:
        if plan.store == "redis":
            redis = stack.enter_context(Redis(folder, *plan.redis_options, data=data))
        url, blobs = redis.url if redis else f"sqlite:///{data / 'store.db'}", str(data / "blobs")
        storage = stack.enter_context(closing(Storage(url, blobs)))
        settings = {"store": url, "blobs": blobs, "device": "cpu", **plan.settings}
        variables = {f"REGRAFT_{name.upper()}": str(value) for name, value in settings.items()}
        variables["OMP_NUM_THREADS"] = "1"  # on graphs this small, threads only wait for each other
        servers = [
            Server(folder / f"server-{n}.log", variables, launch=plan.launch_server)
            for n in range(plan.servers)
        ]
        workers = [
            Worker(folder / f"worker-{n}.log", variables, launch=plan.launch_worker)
            for n in range(plan.workers)
        ]
        for program in (*servers, *workers):
            program.start()
            stack.callback(program.kill)
        for program in (*servers, *workers):
            program.wait_until_ready()
        apis = [stack.enter_context(Api(server.url)) for server in servers]
        yield Cluster(data, redis, servers, workers, apis, storage)
