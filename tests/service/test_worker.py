import time
from dataclasses import replace

import pytest

from regraft.diagnostics.probes import MOST_PROBES
from regraft.memory.pool import MOST_MEMORIES
from regraft.service import worker as worker_module
from regraft.service.worker import MOST_ATTEMPTS
from tests.support import document, drifted

M = "/v1/models/m"
GRAPH = drifted(nodes=30)


def submit(api, name):
    return api.put(f"{M}/domains/{name}?method=tent&gate=off", json=document(GRAPH))


@pytest.fixture
def during_step(monkeypatch):
    """Have something happen once, while the next domain adapts."""

    def arrange(event):
        step = worker_module.step

        def interrupted(*arguments):
            monkeypatch.setattr(worker_module, "step", step)
            event()
            return step(*arguments)

        monkeypatch.setattr(worker_module, "step", interrupted)

    return arrange


def raising(fault):
    def event():
        raise fault

    return event


def test_a_failed_domain_leaves_the_queue_moving_and_can_be_sent_again(api, worker, during_step):
    submit(api, "a"), submit(api, "b")
    during_step(raising(MemoryError("no room")))
    assert worker.work_once()
    failed = api.get(f"{M}/domains/a?wait=60").json()
    assert (failed["status"], failed["error"]) == ("failed", "MemoryError: no room")
    assert api.post(f"{M}/predict", json=document(GRAPH)).json()["version"] == 0
    assert submit(api, "a").status_code == 202
    assert worker.work_once() and worker.work_once()
    domains = api.get(f"{M}/domains").json()["items"]
    assert [(d["name"], d["version"], d["error"]) for d in domains] == [
        ("b", 1, None),
        ("a", 2, None),
    ]


def test_a_domain_that_keeps_killing_its_worker_fails_in_the_end(api, worker):
    submit(api, "a")
    for _ in range(MOST_ATTEMPTS):
        assert worker.store.claim(lease_seconds=-1)
    worker.work_once()
    assert "died on this domain" in api.get(f"{M}/domains/a").json()["error"]


def test_a_stopped_worker_hands_its_domain_back(api, worker, during_step):
    submit(api, "a")
    during_step(raising(KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        worker.work_once()
    domain = api.get(f"{M}/domains/a").json()
    assert (domain["status"], domain["attempts"]) == ("queued", 0)


def test_a_live_worker_keeps_a_domain_for_longer_than_its_lease(api, worker, during_step):
    submit(api, "a")
    rivals = []
    during_step(lambda: (time.sleep(2.5), rivals.append(worker.store.claim(10))))
    replace(worker, lease_seconds=2).work_once()
    assert rivals == [None] and api.get(f"{M}/domains/a").json()["status"] == "done"


def test_a_domain_that_loses_to_a_rollback_starts_again_from_there(api, worker, adapt, during_step):
    adapt("a", GRAPH)
    submit(api, "b")
    during_step(lambda: api.post(f"{M}/rollback"))
    worker.work_once()
    assert api.get(M).json()["version"] == 0
    worker.work_once()
    domain = api.get(f"{M}/domains/b").json()
    assert (domain["version"], domain["parent"]) == (2, 0)


def test_a_model_removed_while_it_adapts_leaves_nothing(api, worker, during_step, tmp_path):
    submit(api, "a")
    during_step(lambda: api.delete(M))
    worker.work_once()
    assert list((tmp_path / "blobs").iterdir()) == []


def test_memory_and_probes_stay_bounded_along_a_stream(worker, adapt):
    for number in range(MOST_PROBES + 2):
        adapt(f"d{number}", drifted(number, nodes=8))
    model = worker.store.model("m")
    root, latest = (worker.store.version(model, n) for n in (0, model.view.version))
    assert (len(latest.memory_blobs), len(latest.probe_blobs)) == (MOST_MEMORIES, MOST_PROBES)
    assert latest.memory_blobs[0] == root.memory_blobs[0]
