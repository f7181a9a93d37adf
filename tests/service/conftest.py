from contextlib import closing

import pytest
import redis
from fastapi.testclient import TestClient

from benchmarks.operations.processes import Redis
from regraft.adaptation import late_labels
from regraft.models.devices import CPU
from regraft.service.artifacts import Artifacts
from regraft.service.http.app import create_app
from regraft.service.service import Service
from regraft.service.store.storage import Storage
from regraft.service.worker import adapting
from regraft.service.worker.loop import Worker
from tests.programs import require
from tests.support import document


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    require("redis-server")
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def store_url(request, tmp_path):
    """SQLite, unless the test is marked ``on_each_store``."""
    if getattr(request, "param", "sqlite") == "sqlite":
        return f"sqlite:///{tmp_path}/store.db"
    url = request.getfixturevalue("shared_redis").url
    with redis.Redis.from_url(url) as client:
        client.flushdb()
    return url


@pytest.fixture
def storage(store_url, tmp_path):
    with closing(Storage(store_url, str(tmp_path / "blobs"))) as opened:
        yield opened


@pytest.fixture
def worker(storage):
    return Worker(Artifacts(storage, CPU), lease_seconds=30, most_attempts=6, blob_grace_seconds=0)


@pytest.fixture
def serve(storage):
    """Another server on the same store."""
    return lambda **settings: TestClient(create_app(Service(Artifacts(storage, CPU)), **settings))


@pytest.fixture
def api(serve, bundle):
    """A server that holds the model ``m``. Tests run its worker by hand."""
    with serve() as client:
        assert client.put("/v1/models/m", content=bundle.to_bytes()).status_code == 201
        yield client


@pytest.fixture
def adapt(api, worker):
    """Send a domain, work on it, and return its report. By default it quickly makes a version."""

    def run(name, graph, **settings):
        settings = {"method": "tent", "gate": "off"} | settings
        path = f"/v1/models/m/domains/{name}"
        assert api.put(path, json=document(graph), params=settings).status_code == 202
        assert worker.work_once()
        return api.get(path).json()

    return run


@pytest.fixture(scope="session")
def _trained_learners():
    return []


@pytest.fixture
def hasty(monkeypatch, _trained_learners):
    """Learners are trained once for all the tests that ask only which labels reach them."""
    train = late_labels.train_learners

    def once(*given):
        if not _trained_learners:
            _trained_learners.append(train(*given))
        return _trained_learners[0]

    monkeypatch.setattr(late_labels, "train_learners", once)


@pytest.fixture
def arrive(adapt):
    """A small domain that `auto` keeps unless it has labels to learn from."""
    return lambda name, graph: adapt(name, graph, method="auto", gate="on")


@pytest.fixture
def pasts(monkeypatch):
    """What each step has been told of the stream."""
    step, told = adapting.step, []
    monkeypatch.setattr(adapting, "step", lambda *given: told.append(given[-1]) or step(*given))
    return told


@pytest.fixture
def during_step(monkeypatch):
    """Have something happen while a domain adapts: once, or that many times."""

    def arrange(event, times=1):
        step, events = adapting.step, iter([event] * times)

        def interrupted(*arguments):
            next(events, lambda: None)()
            return step(*arguments)

        monkeypatch.setattr(adapting, "step", interrupted)

    return arrange


@pytest.fixture
def blob_files(tmp_path):
    """The keys of the models' blobs that are on disk."""
    root = tmp_path / "blobs"
    return lambda: {str(p.relative_to(root)) for p in root.glob("*/*") if p.parent.name != "stores"}
