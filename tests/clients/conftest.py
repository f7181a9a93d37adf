import httpx
import pytest

from regraft.clients import connection
from regraft.clients.http import Client
from tests.live import ADMIN_KEY, live_server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with live_server(tmp_path_factory.mktemp("server")) as url_and_worker:
        yield url_and_worker


@pytest.fixture
def url(server):
    return server[0]


@pytest.fixture
def work(server):
    return server[1].work_once


@pytest.fixture
def client(url, bundle):
    """Its server holds just the model ``m``."""
    with Client(url, ADMIN_KEY) as opened:
        for model in list(opened.models()):
            opened.remove(model.name)
        opened.upload("m", bundle)
        yield opened


class Wire:
    """Records requests. Each of ``faults`` takes the place of one request's way to the server."""

    def __init__(self):
        self.requests, self.faults, self.pauses = [], [], []

    def carry(self, request, deliver):
        request.read()
        self.requests.append(request)
        fault = self.faults.pop(0) if self.faults else None
        if fault == "reply lost":
            deliver(request).close()
            raise httpx.ReadError("connection reset")
        if isinstance(fault, Exception):
            raise fault
        return fault or deliver(request)


@pytest.fixture
def wire(client, monkeypatch):
    wire, handle = Wire(), httpx.HTTPTransport.handle_request
    monkeypatch.setattr(connection, "sleep", wire.pauses.append)
    monkeypatch.setattr(
        httpx.HTTPTransport,
        "handle_request",
        lambda transport, request: wire.carry(request, lambda sent: handle(transport, sent)),
    )
    return wire
