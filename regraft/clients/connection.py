"""The server's address and key, and requests to it."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from ipaddress import ip_address
from time import monotonic
from typing import Any, NamedTuple

import httpx

from regraft.clients.retries import with_retries
from regraft.errors import InvalidInputError

_PIECE = 2**20
_CONNECT_SECONDS = 5
# The server closes a connection after 5 idle seconds, and a request sent just then is lost.
_LIMITS = httpx.Limits(max_connections=None, keepalive_expiry=2)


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
        return with_retries(once, repeatable or method == "GET", retries, deadline)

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
