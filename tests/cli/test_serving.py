"""`serve` and `worker` as an operator runs them."""

import json

import psutil
import pytest

from benchmarks.operations.forking import Forked
from benchmarks.operations.processes import Redis, Server, Worker, until
from regraft.cli.server_options import WorkerSettings
from regraft.cli.serving import ServerSettings, running
from regraft.cli.serving import worker as worker_command
from regraft.clients.http import Client
from regraft.limits import Limits
from regraft.service.http.keys import Keys
from tests.programs import require
from tests.support import drifted

SECRET = "hush-0123456789abcdef"
SLOW = {"method": "gconda", "gate": "off"}


def statuses(client):
    return [(domain.status, domain.attempts) for domain in client.domains("m")]


@pytest.mark.system
def test_sigterm_lets_a_worker_finish_its_domain_or_else_hand_it_back(bundle_file, tmp_path):
    store = f"sqlite:///{tmp_path}/store.db"
    server = running(
        [bundle_file], ServerSettings(no_worker=True), WorkerSettings(store, device="cpu")
    )
    log, variables = tmp_path / "worker.log", {"REGRAFT_STORE": store, "REGRAFT_DEVICE": "cpu"}
    with server as url, Client(url) as client:
        for drain, after in ((600, [("done", 1)]), (0, [("done", 1), ("queued", 0)])):
            with Worker(log, variables, f"--drain={drain}", launch=Forked) as worker:
                client.submit("m", f"d{drain}", drifted(nodes=3000), **SLOW)
                until(lambda: statuses(client)[-1][0] == "running")
                assert worker.stop() == 0
            assert statuses(client) == after


@pytest.mark.system
def test_logs_are_json_tied_by_request_id_and_no_secret_shows(bundle_file, tmp_path):
    require("redis-server")
    with Redis(tmp_path, "--requirepass", SECRET) as redis:
        variables = {
            "REGRAFT_STORE": f"redis://:{SECRET}@127.0.0.1:{redis.port}",
            "REGRAFT_BLOBS": "blobs",
            "REGRAFT_API_KEYS": f"ci:submit:{SECRET}",
        }
        server = Server(tmp_path / "server.log", variables, str(bundle_file), with_worker=True)
        with server, Client(server.url, SECRET) as client:
            client.submit("m", "a", drifted(nodes=30), method="none")
            client.wait("m", "a")
            [worker] = psutil.Process(server.process.pid).children()
            assert SECRET not in str(worker.cmdline())
            assert server.stop() == 0 and not worker.is_running()
    lines = [json.loads(x) for x in server.output.splitlines() if not x.startswith("Serving on")]
    [sent] = [line for line in lines if line.get("method") == "PUT"]
    [ended] = [line for line in lines if line.get("decision") == "kept"]
    assert (sent["actor"], sent["status"], ended["domain"]) == ("ci", 202, "a")
    assert sent["request_id"] == ended["request_id"] and SECRET not in server.output


def test_a_servers_own_worker_inherits_no_setting_that_the_server_does_not_use(monkeypatch):
    settings = WorkerSettings("sqlite:///demo.db", drain=0)
    for variable, value in ({"REGRAFT_BLOBS": "s3://real"} | settings.as_variables()).items():
        monkeypatch.setenv(variable, value)
    assert vars(settings).items() <= worker_command.make_context("worker", []).params.items()


def test_listening_beyond_loopback_needs_keys_or_a_flag(regraft, tmp_path):
    refused = regraft("serve m.regraft --host 0.0.0.0 --port 0", exit_code=2)
    assert "--allow-no-keys" in refused.output and not (tmp_path / "regraft-data").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"# none yet\n", "no API key"),
        (b"a:admin:hush", "16 or more"),
        ("a".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_keys_file_that_cannot_be_used_stops_the_server(regraft, tmp_path, content, cause):
    (tmp_path / "keys").write_bytes(content)
    assert cause in regraft("serve --keys-file keys --port 0", exit_code=2).output


@pytest.mark.parametrize("size", ["0", "-1", "1TB", "1,5GB", "lots"])
def test_a_size_that_cannot_be_read_is_refused(regraft, size):
    assert "such as" in regraft(f"serve --max-body={size}", exit_code=2).output


def test_send_uses_its_key_and_waits_out_a_full_queue(regraft, tmp_path, monkeypatch):
    own = ServerSettings(keys=Keys(f"ci:submit:{SECRET}"), limits=Limits(queue=1))
    with running([tmp_path / "m.regraft"], own, WorkerSettings(device="cpu")) as url:
        line = f"send m a.npz b.npz --method none --url {url}"
        assert "API key" in regraft(line, exit_code=2).output
        monkeypatch.setenv("REGRAFT_API_KEY", SECRET)
        output = regraft(line).output
    assert "Waiting to send b" in output and output.count("kept") == 2
