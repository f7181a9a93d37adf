"""A real server on loopback, in this process. Tests run its worker by hand."""

from contextlib import closing, contextmanager

from regraft.models.devices import CPU
from regraft.service.artifacts import Artifacts
from regraft.service.http.app import create_app
from regraft.service.http.keys import Keys
from regraft.service.http.server import listen, serving
from regraft.service.service import Service
from regraft.service.store.storage import Storage
from regraft.service.worker.loop import Worker

ADMIN_KEY, PREDICT_KEY = "admin-0123456789abcdef", "predict-0123456789abcdef"


@contextmanager
def live_server(folder):
    """Yields its URL and its worker."""
    keys = Keys(f"operator:admin:{ADMIN_KEY},reader:predict:{PREDICT_KEY}")
    with (
        closing(Storage(f"sqlite:///{folder}/store.db", str(folder / "blobs"))) as storage,
        listen("127.0.0.1", 0) as listener,
        serving(
            create_app(Service(artifacts := Artifacts(storage, CPU)), keys), listener, 1
        ) as url,
    ):
        yield url, Worker(artifacts, lease_seconds=30, most_attempts=6, blob_grace_seconds=0)
