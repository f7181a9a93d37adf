import re
import subprocess
from itertools import pairwise

import pytest

from tests.deployment.files import Image, compose_services

KEYS = "ops:admin:0123456789abcdef"


def test_the_gpu_profile_adds_a_worker_that_insists_on_its_gpu():
    usual, with_gpu = compose_services(), compose_services("--profile=gpu")
    gpu = with_gpu.pop("gpu-worker")
    assert with_gpu == usual and set(usual) == {"server", "worker", "redis"}
    assert gpu["environment"] == usual["worker"]["environment"] | {"REGRAFT_DEVICE": "cuda"}
    assert gpu["build"]["args"]["TORCH_BUILD"].startswith("cu")
    assert gpu["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    for key in ("command", "volumes", "healthcheck"):
        assert gpu[key] == usual["worker"][key]


def test_only_the_server_is_published_and_only_on_loopback():
    services = compose_services("--profile=gpu")
    published = [(name, p["host_ip"]) for name, s in services.items() for p in s.get("ports", ())]
    assert published == [("server", "127.0.0.1")]


def test_servers_can_share_a_range_of_ports():
    [port] = compose_services(PUBLISH_PORT="8000-8002")["server"]["ports"]
    assert (port["published"], port["target"]) == ("8000-8002", 8000)


def test_keys_reach_the_server_alone():
    services = compose_services("--profile=gpu", REGRAFT_API_KEYS=KEYS)
    assert [name for name, service in services.items() if KEYS in str(service)] == ["server"]


@pytest.mark.parametrize(
    ("address", "allowed"),
    [("", "true"), ("::1", "true"), ("0.0.0.0", ""), ("::", ""), ("192.0.2.1", "")],
)
def test_only_loopback_excuses_a_server_from_keys(address, allowed, tmp_path):
    # A stand-in for regraft, so that nothing listens.
    (stand_in := tmp_path / "regraft").write_text('#!/bin/sh\necho "$REGRAFT_ALLOW_NO_KEYS"')
    stand_in.chmod(0o755)
    server = compose_services(PUBLISH_ADDRESS=address, REGRAFT_ALLOW_NO_KEYS="true")["server"]
    assert server["ports"][0]["host_ip"] == (address or "127.0.0.1")
    image = Image()
    variables = image.variables | {k: v for k, v in server["environment"].items() if v is not None}
    shown = subprocess.check_output(
        [*image.entrypoint, *server["command"]], env=variables | {"PATH": str(tmp_path)}, text=True
    )
    assert shown.strip() == allowed


def test_services_come_back_and_get_time_to_drain():
    for service in compose_services("--profile=gpu").values():
        assert service["restart"] == "unless-stopped"
        if "build" in service:
            grace = re.fullmatch(r"(\d+)s", service["stop_grace_period"])[1]
            assert int(grace) > int(service["environment"]["REGRAFT_DRAIN"])


def test_redis_forgets_nothing():
    redis = compose_services()["redis"]
    options = dict(pairwise(redis["command"]))
    assert (options["--appendonly"], options["--appendfsync"]) == ("yes", "always")
    assert options["--maxmemory-policy"] == "noeviction"
    assert [volume["target"] for volume in redis["volumes"]] == [options["--dir"]]
