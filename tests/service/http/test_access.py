import logging
import re

import pytest

from regraft.errors import InvalidInputError
from regraft.service.http.keys import Keys
from tests.support import document, steady

M = "/v1/models/m"
ROLES = ("predict", "submit", "admin")
SECRETS = {role: f"{role}-0123456789abcdef" for role in ROLES}
KEYS = Keys(",".join(f"the-{role}-key:{role}:{secret}" for role, secret in SECRETS.items()))
SUBMITTING = {"PUT M/domains/{name}", "PUT M/domains/{name}/labels", "POST M/domains/{name}/rerun"}
SUBMITTING.add("POST M/domains/{name}/label-requests")
SUBMITTING.add("POST M/domains/{name}/explain")
ASKING = ("/predict", "/shift", "/infer", "/explain", "/embed")
ADMIN_READS = {"GET M/events", "GET M/versions/{version}/bundle"}


def bearer(role):
    return {"Authorization": f"Bearer {SECRETS[role]}"}


@pytest.fixture
def guarded(api, serve):
    with serve(keys=KEYS) as client:
        yield client


def least_role(operation):
    if operation in SUBMITTING:
        return "submit"
    is_read = operation.startswith("GET") or operation.endswith(ASKING)
    return "predict" if is_read and operation not in ADMIN_READS else "admin"


def test_every_route_needs_its_role_but_the_health_checks_and_the_static_pages(guarded):
    paths = guarded.get("/openapi.json", headers=bearer("predict")).json()["paths"]
    assert len(paths) > 15
    for template in set(paths) - {"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"}:
        for method in map(str.upper, paths[template]):
            path = re.sub("{.*?}", "0", template)
            needed = least_role(f"{method} {template.replace('/v1/models/{model}', 'M')}")
            assert guarded.request(method, path).status_code == 401
            for role in ROLES:
                is_refused = guarded.request(method, path, headers=bearer(role)).status_code == 403
                assert is_refused == (ROLES.index(role) < ROLES.index(needed)), (role, method, path)
    open_paths = ("/healthz", "/readyz", "/docs", "/", "/assets/main.js")
    assert {guarded.get(path).status_code for path in open_paths} == {200}
    assert {guarded.get(p).status_code for p in ("/openapi.json", "/nowhere", "/docs/x")} == {401}


@pytest.mark.parametrize("path", ["nowhere.js", "views", "%2e%2e/app.py", "a%00b", "x" * 300])
def test_the_open_folder_gives_nothing_but_its_own_files(guarded, path):
    reply = guarded.get(f"/assets/{path}")
    assert (reply.status_code, reply.json()["code"]) == (404, "not_found")


@pytest.mark.parametrize(
    "header",
    [b"", b"Bearer", b"Bearer wrong", b"Bearer \xff\xfe", f"Basic {SECRETS['admin']}".encode()],
)
def test_a_wrong_key_gets_a_401_that_says_how_to_send_one(guarded, header):
    reply = guarded.get(M, headers={b"Authorization": header})
    assert (reply.status_code, reply.json()["code"]) == (401, "unauthorized")
    assert reply.headers["WWW-Authenticate"] == "Bearer"


def test_events_and_logs_name_the_key_and_never_hold_its_secret(guarded, caplog):
    caplog.set_level(logging.DEBUG, "regraft")
    guarded.put(f"{M}/domains/a", json=document(steady(nodes=9)), headers=bearer("submit"))
    guarded.get(f"{M}?key={SECRETS['admin']}")
    guarded.delete(M, headers=bearer("predict"))
    events = guarded.get(f"{M}/events", headers=bearer("admin"))
    assert events.json()["items"][-1]["actor"] == "the-submit-key"
    logged = str([vars(record) for record in caplog.records if record.name.startswith("regraft")])
    assert "the-predict-key" in logged and "0123456789abcdef" not in logged + events.text


def test_without_keys_another_sites_page_cannot_change_anything(api):
    assert api.delete(M, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert api.delete(M, headers={"Sec-Fetch-Site": "same-origin"}).status_code == 204


def test_keys_may_be_written_as_people_write_them():
    keys = Keys("# who: what, and why\r\n\r\n ci : submit : with:colons:0123456789 ,\r\n")
    assert keys.caller("bearer with:colons:0123456789").name == "ci"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("hush-0123456789abcdef", "NAME:ROLE:SECRET"),
        ("a:hush-0123456789abcdef:admin", "role"),
        ("a:admin:hush", "16 or more"),
        ("a:admin:hush-0123456789abcdef # mine", "no space"),
        ("hush hush:admin:0123456789abcdef", "name"),
        ("a:admin:hush-0123456789abcdef,b:predict:hush-0123456789abcdef", "key 2: an earlier"),
    ],
)
def test_a_malformed_key_is_refused_without_being_quoted(text, cause):
    with pytest.raises(InvalidInputError, match=cause) as refusal:
        Keys(text)
    assert "hush" not in str(refusal.value)
