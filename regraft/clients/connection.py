"""The server's address and key, and requests to it, sent again where that can do no harm."""

import math
import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from ipaddress import ip_address
from time import monotonic, sleep
from typing import Any, NamedTuple

import httpx

from regraft.clients.replies import origin, refusal
from regraft.errors import InvalidInputError, RegraftError, UnavailableError

_PIECE = 2**20
_CONNECT_SECONDS = 5
# The server closes a connection after 5 idle seconds, and a request sent just then is lost.
_LIMITS = httpx.Limits(max_connections=None, keepalive_expiry=2)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 60
_PASSING_STATUSES = (429, 502, 503, 504)
_IN_DOUBT = "; the change may have been made all the same, so look before you repeat it"


class Body(NamedTuple):
    data: bytes
    media_type: str


class Connection:
    def __init__(self, url: str, key: str, timeout: float | None, retries: int) -> None:
        if not (key.isascii() and key.isprintable()):
            raise InvalidInputError("the API key must be printable ASCII")
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL as fault:
            raise InvalidInputError(f"url: {fault}") from None
        if address.scheme not in ("http", "https") or not address.host:
            raise InvalidInputError("url: it must start with http:// or https:// and a host")
        self.shown_url = str(address.copy_with(userinfo=b""))
        self._timeout, self._retries = timeout or math.inf, retries
        self._http = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {key}"} if key else None,
            limits=_LIMITS,
            trust_env=not _is_loopback(address.host),  # no proxy can reach this machine's loopback
        )

    def close(self) -> None:
        self._http.close()

    def send(
        self,
        method: str,
        path: str,
        body: Body | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        accept: str = "*/*",
        repeatable: bool = False,
        retry: bool = True,
        within: float = math.inf,
    ) -> httpx.Response:
        """The successful reply, from attempts that take at most ``within`` seconds together."""
        deadline = monotonic() + within
        once = partial(self._send_once, method, path, body, query, accept, deadline)
        retries = self._retries if retry else 0
        return _with_retries(once, repeatable or method == "GET", retries, deadline)

    def _send_once(
        self,
        method: str,
        path: str,
        body: Body | None,
        query: Mapping[str, Any] | None,
        accept: str,
        deadline: float,
    ) -> httpx.Response:
        headers = {"Accept": accept}
        if body is not None:
            headers |= {"Content-Type": body.media_type, "Content-Length": str(len(body.data))}
        seconds = max(min(self._timeout, deadline - monotonic()), 0.001)
        return self._http.request(
            method,
            path,
            params={key: value for key, value in (query or {}).items() if value is not None},
            headers=headers,
            content=None if body is None else in_pieces(body.data),
            timeout=httpx.Timeout(
                None if seconds == math.inf else seconds, connect=min(seconds, _CONNECT_SECONDS)
            ),
        )


def in_pieces(body: bytes) -> Iterator[bytes]:
    """Given one huge body, httpx copies all that is left of it after every send."""
    return (body[start : start + _PIECE] for start in range(0, len(body), _PIECE))


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


@dataclass(frozen=True)
class _Failure:
    error: RegraftError
    may_be_done: bool
    may_pass: bool
    asked_pause: int = 0


def _with_retries(
    send: Callable[[], httpx.Response], repeatable: bool, retries: int, deadline: float
) -> httpx.Response:
    """Unless it is ``repeatable``, a request is sent again only if it surely had no effect."""
    backoff = _FIRST_PAUSE
    while True:
        try:
            if (reply := send()).is_success:
                return reply
            failure = _refused(reply)
        except httpx.RequestError as fault:
            failure = _unanswered(fault)
        if failure.may_be_done and not repeatable:
            failure.error.args = (f"{failure.error}{_IN_DOUBT}",)
            raise failure.error
        pause = failure.asked_pause + random.uniform(backoff / 2, backoff)
        if not failure.may_pass or retries <= 0 or monotonic() + pause > deadline:
            raise failure.error
        sleep(pause)
        retries, backoff = retries - 1, min(2 * backoff, _LONGEST_PAUSE)


def _refused(reply: httpx.Response) -> _Failure:
    asked = reply.headers.get("retry-after", "")
    pause = int(asked) if asked.isdecimal() else 0
    may_pass = reply.status_code in _PASSING_STATUSES and pause <= _LONGEST_PAUSE
    return _Failure(refusal(reply), reply.is_server_error, may_pass, pause)


def _unanswered(fault: httpx.RequestError) -> _Failure:
    message = f"no answer from {origin(fault.request)} ({fault})"
    if isinstance(fault, httpx.ConnectError | httpx.ConnectTimeout):
        error = UnavailableError(f"{message}; is `regraft serve` running there?")
        return _Failure(error, may_be_done=False, may_pass=True)
    # After a timeout the server may still be at work, and a repeat would only add to that.
    was_cut_off = isinstance(fault, httpx.NetworkError | httpx.RemoteProtocolError)
    return _Failure(UnavailableError(message), may_be_done=True, may_pass=was_cut_off)
