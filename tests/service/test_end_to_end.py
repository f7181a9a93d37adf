"""The real server and worker, as processes."""

import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import psutil
import pytest

from benchmarks.operations.processes import until
from regraft.adaptation.step import step
from regraft.clients.http import Client
from regraft.errors import NotFoundError
from regraft.schemas import Settings
from tests.support import drifted, predicted, steady

SLOW, QUICK = Settings(method="gconda", gate="off"), Settings(method="gcal", gate="off")
PROBE = steady(nodes=50)


@contextmanager
def server(bundle_file, folder):
    command = [sys.executable, "-m", "regraft", "serve", bundle_file, "--port=0", "--device=cpu"]
    command.append("--lease=3")
    with psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            with Client(process.stdout.readline().split()[2]) as client:
                yield process, client
        finally:
            if process.poll() is None:
                process.terminate()


def status(client, name):
    return next(domain.status for domain in client.domains("m") if domain.name == name)


def answer(client, version="current"):
    predictions = client.predict("m", PROBE, version=version)
    return predictions.version, predictions.probabilities.tolist()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_domains_versions_and_answers_survive_kills(bundle, bundle_file, tmp_path):
    stream = {"a": (drifted(1), SLOW), "b": (drifted(2), SLOW), "c": (drifted(3), QUICK)}
    seen = []

    with server(bundle_file, tmp_path) as (process, client):
        for name, (graph, settings) in stream.items():
            client.submit("m", name, graph, **dict(settings))
        until(lambda: status(client, "a") == "running")
        [first_worker] = process.children()
        first_worker.kill()
        # Prediction goes on while the worker is replaced and the domains adapt.
        until(lambda: seen.append(answer(client)) or status(client, "b") == "running")
        [second_worker] = process.children()
        seen.append(answer(client))
        process.kill()
        second_worker.kill()

    with server(bundle_file, tmp_path) as (process, client):
        client.wait("m", "c")
        domains = list(client.domains("m"))
        answers = [answer(client, version) for version in range(4)]
        [orphan] = process.children()
        process.kill()
        until(lambda: has_ended(orphan))

    outcomes = [(d.name, d.parent, d.version, d.attempts) for d in domains]
    assert outcomes == [("a", 0, 1, 2), ("b", 1, 2, 2), ("c", 2, 3, 1)]
    assert {version for version, _ in seen} == {0, 1}
    assert all(given == answers[given[0]] for given in seen)

    with server(bundle_file, tmp_path) as (process, client):
        assert (list(client.domains("m")), answer(client)) == (domains, answers[3])
        with pytest.raises(NotFoundError):
            answer(client, 4)
        [last_worker] = process.children()
    assert process.returncode == 0 and has_ended(last_worker)

    # The interrupted domain gave what an undisturbed step gives, up to rounding across threads.
    undisturbed = step(bundle.source, bundle.version, (), *stream["a"]).version
    expected = np.exp(predicted(bundle.source, undisturbed, PROBE))
    np.testing.assert_allclose(answers[1][1], expected, atol=0.1)
