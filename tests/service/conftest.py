import pytest
from fastapi.testclient import TestClient

from regraft.models.devices import CPU
from regraft.service.app import create_app
from regraft.service.core import Core
from regraft.service.library import Library
from regraft.service.stores import open_storage
from regraft.service.worker import Worker
from tests.support import document


@pytest.fixture
def worker(tmp_path):
    store, blobs = open_storage(f"sqlite:///{tmp_path}/store.db", str(tmp_path / "blobs"))
    yield Worker(store, Library(blobs, CPU))
    store.close()


@pytest.fixture
def api(worker, bundle):
    """A server that holds the model ``m``. Tests run its worker by hand."""
    with TestClient(create_app(Core(worker.store, worker.library))) as client:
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
