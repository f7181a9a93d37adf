import time
from dataclasses import replace

import pytest
import torch

from regraft.errors import UnavailableError
from regraft.memory.pool import MOST_MEMORIES, MOST_PROBES
from tests.support import document, drifted

M = "/v1/models/m"
GRAPH = drifted(nodes=30)


def submit(api, name):
    return api.put(f"{M}/domains/{name}?method=tent&gate=off", json=document(GRAPH))


def raising(fault):
    def event():
        raise fault

    return event


def test_a_failed_domain_leaves_the_queue_moving_and_can_be_sent_again(api, worker, during_step):
    submit(api, "a"), submit(api, "b")
    during_step(raising(ValueError("no sense")))
    assert worker.work_once()
    failed = api.get(f"{M}/domains/a?wait=60").json()
    assert (failed["status"], failed["error"]) == ("failed", "ValueError: no sense")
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
    for _ in range(worker.most_attempts):
        assert worker.store.claim(lease_seconds=-1)
    worker.work_once()
    domain = api.get(f"{M}/domains/a").json()
    assert "died or stalled" in domain["error"] and domain["attempts"] == 6


def exhaust_the_host():
    torch.empty(2**60, dtype=torch.uint8)


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (raising(MemoryError("no room")), "MemoryError: no room"),
        (raising(torch.OutOfMemoryError("CUDA out of memory")), "CUDA out of memory"),
        (exhaust_the_host, "allocate memory"),
    ],
)
def test_running_out_of_memory_is_retried_and_then_fails_with_the_cause(
    api, worker, during_step, event, cause
):
    submit(api, "a"), submit(api, "b")
    during_step(event, times=7)
    while worker.work_once():
        pass
    a, b = api.get(f"{M}/domains").json()["items"]
    assert (a["status"], a["attempts"], b["status"], b["attempts"]) == ("failed", 6, "done", 2)
    assert cause in a["error"]


def test_blobs_that_are_away_never_fail_a_domain(api, worker, tmp_path):
    submit(api, "a")
    (tmp_path / "blobs").rename(tmp_path / "away")
    assert submit(api, "b").status_code == 503 and not (tmp_path / "blobs").exists()
    for _ in range(worker.most_attempts + 1):
        with pytest.raises(UnavailableError, match="mounted"):
            worker.work_once()
    (tmp_path / "away").rename(tmp_path / "blobs")
    worker.work_once()
    domain = api.get(f"{M}/domains/a").json()
    assert (domain["status"], domain["attempts"]) == ("done", 1)


def test_a_domain_whose_graph_has_rotted_fails_and_can_be_sent_again(api, worker, tmp_path):
    submit(api, "a")
    (tmp_path / "blobs" / worker.store.read("m").domain("a").graph_blob).write_bytes(b"rot")
    while worker.work_once():
        pass
    assert "damaged" in api.get(f"{M}/domains/a").json()["error"]
    assert submit(api, "a").status_code == 202 and worker.work_once()
    assert api.get(f"{M}/domains/a").json()["status"] == "done"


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
    assert [path.name for path in (tmp_path / "blobs").iterdir()] == ["stores"]


def test_memory_and_probes_stay_bounded_along_a_stream(worker, adapt):
    for number in range(MOST_PROBES + 2):
        adapt(f"d{number}", drifted(number, nodes=8))
    root, latest = (worker.store.read("m").version(asked) for asked in (0, "current"))
    assert (len(latest.memory_blobs), len(latest.probe_blobs)) == (MOST_MEMORIES, MOST_PROBES)
    assert latest.memory_blobs[0] == root.memory_blobs[0]
