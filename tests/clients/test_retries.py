import httpx
import pytest

from regraft import errors
from tests.support import steady

GRAPH = steady(nodes=60)
REFUSED = httpx.ConnectError("refused")


def refusal(status, code, **headers):
    return httpx.Response(status, json={"error": "its words", "code": code}, headers=headers)


def test_a_call_that_is_safe_to_repeat_survives_a_lost_reply(client, wire, bundle, private_bundle):
    for call in (
        lambda: client.upload("copy", bundle),
        lambda: client.upload_version("m", private_bundle),
        lambda: client.predict("m", GRAPH),
        lambda: client.shift("m", GRAPH),
        lambda: client.submit("m", "a", GRAPH),
        lambda: client.add_labels("m", "a", GRAPH.y),
        lambda: client.domain("m", "a"),
    ):
        wire.faults = ["reply lost"]
        call()
        first, second = wire.requests[-2:]
        assert (first.url, first.content) == (second.url, second.content)
    actions = [event.action for event in client.events("m")]
    assert actions.count("version.uploaded") == actions.count("domain.queued") == 1


@pytest.mark.parametrize("fault", ["reply lost", refusal(503, "unavailable"), httpx.Response(504)])
def test_a_change_that_may_have_been_made_is_never_repeated(client, wire, fault):
    client.submit("m", "a", GRAPH)
    for call in (
        lambda: client.cancel_or_erase("m", "a"),
        lambda: client.rollback("m", 0),
        lambda: client.set_alias("m", "fitted", 0),
        lambda: client.remove_alias("m", "fitted"),
        lambda: client.configure("m", paused=True),
        lambda: client.remove("m"),
    ):
        wire.requests, wire.faults = [], [fault]
        with pytest.raises(errors.UnavailableError, match="may have been made"):
            call()
        assert len(wire.requests) == 1


def test_any_call_that_surely_had_no_effect_is_repeated_after_the_pause_asked_for(client, wire):
    wire.faults = [REFUSED, refusal(429, "busy", **{"Retry-After": "7"}), REFUSED]
    assert client.configure("m", paused=True).paused
    first, second, third = wire.pauses
    assert 0.25 <= first <= 0.5 and 7.5 <= second <= 8 and 1 <= third <= 2


@pytest.mark.parametrize(
    ("fault", "kind", "words", "attempts"),
    [
        (REFUSED, errors.UnavailableError, "is `regraft serve` running", 4),
        (refusal(429, "busy"), errors.BusyError, "^its words$", 4),
        (refusal(503, "unavailable"), errors.UnavailableError, "^its words$", 4),
        (refusal(429, "busy", **{"Retry-After": "3600"}), errors.BusyError, "its words", 1),
        (refusal(500, "numerical_error"), errors.NumericalError, "its words", 1),
        (refusal(500, "internal_error"), errors.RegraftError, "its words", 1),
        (httpx.ReadTimeout("timed out"), errors.UnavailableError, "timed out", 1),
        (httpx.Response(413, html="<h1>Too big"), errors.TooLargeError, "not as regraft does", 1),
        (httpx.Response(404, html="<h1>Where?"), errors.UnavailableError, "answered 404, but", 1),
        (httpx.Response(200, html="<h1>Sign in"), errors.UnavailableError, "answered 200, but", 1),
    ],
)
def test_a_lasting_fault_is_raised(client, wire, fault, kind, words, attempts):
    wire.faults = [fault] * 9
    with pytest.raises(kind, match=words) as raised:
        client.predict("m", GRAPH)
    assert (type(raised.value), len(wire.requests)) == (kind, attempts)


def test_an_unknown_code_is_kept(client, wire):
    wire.faults = [refusal(422, "newer")]
    with pytest.raises(errors.InvalidInputError) as raised:
        client.model("m")
    assert raised.value.code == "newer"


def test_health_is_asked_once_and_a_wait_does_not_pause_past_its_timeout(client, wire):
    wire.faults = [
        REFUSED,
        refusal(503, "unavailable"),
        refusal(429, "busy", **{"Retry-After": "30"}),
    ]
    assert not client.is_alive() and not client.is_ready()
    with pytest.raises(errors.BusyError):
        client.wait("m", "a", timeout=1)
    assert wire.pauses == []
