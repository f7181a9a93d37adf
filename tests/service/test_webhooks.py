import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from regraft.errors import InvalidInputError
from regraft.service import webhooks
from regraft.service.http.keys import Keys
from tests.programs import on_each_store
from tests.service.late import M, label, turned
from tests.support import steady


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.told.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.told, server.status = [], 204
        server.url = f"http://127.0.0.1:{server.server_port}/secret"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def api(serve, bundle):
    """It is not started, so that only the test looks for changes."""
    client = serve()
    client.put(M, content=bundle.to_bytes())
    return client


@on_each_store
def test_each_change_of_verdict_is_told_once_by_all_servers(api, adapt, serve, receiver):
    def told():
        for server in (api, serve()):
            server.app.state.service.webhooks.tell_changes()
        return [(one["previous"]["level"], one["verdict"]["level"]) for one in receiver.told]

    adapt("a", steady(), method="none")
    api.patch(M, json={"webhook": receiver.url})
    adapt("b", graph := turned(nodes=900), method="none")
    assert told() == []
    label(api, "b", graph.y)
    assert told() == [("well", "alarm")] and receiver.told[0]["measured_score"]["value"] < 0.1
    api.patch(M, json={"webhook": None})
    api.delete(f"{M}/domains/b")
    assert len(told()) == 1


def test_a_refused_message_is_sent_again(api, receiver, monkeypatch, caplog):
    monkeypatch.setattr(webhooks, "_TURN", timedelta())
    api.patch(M, json={"webhook": receiver.url, "paused": True})
    for receiver.status in (500, 200, 200):
        api.app.state.service.webhooks.tell_changes()
    assert [one["verdict"]["kind"] for one in receiver.told] == ["paused"] * 2
    assert "status 500" in caplog.text


def test_only_an_admin_sees_the_url(api, serve, receiver):
    api.patch(M, json={"webhook": receiver.url})
    guarded = serve(keys=Keys(f"a:admin:{'a' * 16},s:submit:{'s' * 16}"))
    admin, other = ({"authorization": f"Bearer {letter * 16}"} for letter in "as")
    assert guarded.get(M, headers=admin).json()["webhook"] == receiver.url
    shown = [guarded.get(path, headers=other).text for path in (M, "/v1/models", "/v1/status")]
    assert "secret" not in "".join([*shown, api.get(f"{M}/events").text])


def test_a_link_local_address_is_refused_by_its_form_alone():
    with pytest.raises(InvalidInputError, match="link-local"):
        webhooks.check_webhook("http://[fe80::1]/")
