"""The real server and worker, as processes."""

from contextlib import contextmanager

import numpy as np
import psutil
import pytest

from benchmarks.operations.forking import Forked
from benchmarks.operations.processes import Server, until
from regraft.adaptation.step import step
from regraft.clients.http import Client
from regraft.errors import NotFoundError
from regraft.schemas import Settings
from tests.support import drifted, predicted, steady

SLOW, QUICK = Settings(method="gconda", gate="off"), Settings(method="gcal", gate="off")
PROBE = steady(nodes=50)


@contextmanager
def server(bundle_file, folder):
    arguments = (str(bundle_file), "--device=cpu", "--lease=3")
    with (
        Server(folder / "server.log", {}, *arguments, with_worker=True, launch=Forked) as program,
        Client(program.url) as client,
    ):
        yield program, client


def worker_of(program):
    until(children := psutil.Process(program.process.pid).children)
    [worker] = children()
    return worker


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


@pytest.mark.system
def test_domains_versions_and_answers_survive_kills(bundle, bundle_file, tmp_path):
    stream = {"a": (drifted(1), SLOW), "b": (drifted(2), SLOW), "c": (drifted(3), QUICK)}
    seen = []

    with server(bundle_file, tmp_path) as (program, client):
        for name, (graph, settings) in stream.items():
            client.submit("m", name, graph, **dict(settings))
        until(lambda: status(client, "a") == "running")
        first_worker = worker_of(program)
        first_worker.kill()
        # Prediction goes on while the worker is replaced and the domains adapt.
        until(lambda: seen.append(answer(client)) or status(client, "b") == "running")
        second_worker = worker_of(program)
        seen.append(answer(client))
        program.kill()
        second_worker.kill()

    with server(bundle_file, tmp_path) as (program, client):
        client.wait("m", "c")
        domains = list(client.domains("m"))
        answers = [answer(client, version) for version in range(4)]
        orphan = worker_of(program)
        program.kill()
        until(lambda: has_ended(orphan))

    outcomes = [(d.name, d.parent, d.version, d.attempts) for d in domains]
    assert outcomes == [("a", 0, 1, 2), ("b", 1, 2, 2), ("c", 2, 3, 1)]
    assert {version for version, _ in seen} == {0, 1}
    assert all(given == answers[given[0]] for given in seen)

    with server(bundle_file, tmp_path) as (program, client):
        assert (list(client.domains("m")), answer(client)) == (domains, answers[3])
        with pytest.raises(NotFoundError):
            answer(client, 4)
        last_worker = worker_of(program)
        assert program.stop() == 0 and has_ended(last_worker)

    # The interrupted domain gave what an undisturbed step gives, up to rounding across threads.
    undisturbed = step(bundle.source, bundle.version, (), *stream["a"]).version
    expected = np.exp(predicted(bundle.source, undisturbed, PROBE))
    np.testing.assert_allclose(answers[1][1], expected, atol=0.1)
