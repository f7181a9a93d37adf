"""What only a store at the other end of a socket can do: die, stall, and lose a reply."""

from contextlib import closing

import pytest
import redis

from benchmarks.operations.processes import Redis, until
from regraft.errors import InvalidInputError, UnavailableError
from regraft.service.store import open_store, work
from regraft.service.store.storage import Storage
from tests.programs import require
from tests.support import document, drifted

M = "/v1/models/m"
BODY = document(drifted(nodes=20))


@pytest.fixture
def server(tmp_path):
    require("redis-server")
    with Redis(tmp_path) as own:
        yield own


@pytest.fixture
def store_url(server):
    return server.url


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_prediction_goes_on_from_the_last_version_while_redis_is_away(
    api, adapt, worker, server, fault
):
    adapt("a", drifted(nodes=20))
    api.put(f"{M}/domains/b?method=none", json=BODY)
    before = api.post(f"{M}/predict", json=BODY).json()
    getattr(server, fault)()
    during = api.post(f"{M}/predict", json=BODY).json()
    assert during | {"warnings": []} == before and "last version" in during["warnings"][0]
    assert api.post(f"{M}/shift?version=1", json=BODY).status_code == 200
    assert api.get("/readyz").status_code == 200
    assert "regraft_store_up 0.0" in api.get("/metrics").text
    refused = api.put(f"{M}/domains/c", json=BODY)
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "2")

    server.resume() if fault == "freeze" else server.start()
    until(lambda: api.post(f"{M}/predict", json=BODY).json() == before)
    assert worker.work_once()
    assert [d["status"] for d in api.get(f"{M}/domains").json()["items"]] == ["done", "done"]


def test_a_server_loads_new_versions_before_anyone_asks(api, adapt, serve, server):
    adapt("a", drifted(nodes=20))
    with serve() as idle:
        server.kill()
        assert idle.post(f"{M}/predict", json=BODY).json()["version"] == 1


def test_a_change_whose_reply_is_lost_is_not_made_twice(api, adapt, monkeypatch):
    adapt("a", drifted(nodes=20)), adapt("b", drifted(nodes=20))
    parse = redis.Redis.parse_response

    def lossy(client, connection, command, **options):
        reply = parse(client, connection, command, **options)
        if command == "EVAL":
            raise redis.ConnectionError("cut")
        return reply

    monkeypatch.setattr(redis.Redis, "parse_response", lossy)
    assert api.post(f"{M}/rollback").status_code == 503
    assert api.get(M).json()["version"] == 1


def test_a_lease_outlasts_a_restart_and_an_ended_one_leaves_nothing(api, worker, server):
    api.put(f"{M}/domains/a?method=none", json=BODY)
    claim = worker.store.claim(600)
    server.kill(), server.start(), server.wait_until_ready()
    assert worker.store.claim(600) is None
    assert worker.store.change(claim.model, work.renew, claim, -1) and worker.work_once()
    with redis.Redis.from_url(server.url) as client:
        [stream] = client.keys("*:queue")
        [group] = client.xinfo_groups(stream)
        assert (client.xlen(stream), group["pending"], group["consumers"]) == (0, 0, 0)


def test_a_redis_that_is_full_or_emptied_refuses_work_and_no_blob_is_touched(
    api, worker, server, blob_files
):
    before = blob_files()
    with redis.Redis.from_url(server.url) as client:
        client.config_set("maxmemory", 1)
        assert "maxmemory" in api.put(f"{M}/domains/a", json=BODY).json()["error"]
        client.config_set("maxmemory", 0)
        model = worker.store.read("m").model
        client.flushall()
    with pytest.raises(UnavailableError, match="lost its data"):
        worker.store.change(model, lambda state: None)
    worker.tidy()
    assert blob_files() == before


def test_a_redis_that_would_lose_records_is_warned_of(tmp_path, caplog):
    require("redis-server")
    careless = ("--appendonly", "no", "--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru")
    with Redis(tmp_path, *careless) as server, closing(open_store(server.url)):
        assert "appendonly off" in caplog.text and "may evict" in caplog.text


def test_a_password_works_and_no_error_quotes_it(tmp_path):
    require("redis-server")
    with Redis(tmp_path, "--requirepass", "hush/hush") as server:
        open_store(f"redis://:hush%2Fhush@127.0.0.1:{server.port}/2").close()
        for password in ("hush", "hush/hush", "hush#hush"):
            with pytest.raises((UnavailableError, InvalidInputError)) as refusal:
                open_store(f"redis://:{password}@127.0.0.1:{server.port}")
            assert "hush" not in str(refusal.value)


def test_redis_needs_its_blobs_named():
    with pytest.raises(InvalidInputError, match="needs --blobs"):
        Storage("redis://127.0.0.1:1")
