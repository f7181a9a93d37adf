"""Sending a request again, where that may help and can do no harm."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic, sleep

import httpx

from regraft.clients.replies import origin, refusal
from regraft.errors import RegraftError, UnavailableError

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 60
_PASSING_STATUSES = (429, 502, 503, 504)
_IN_DOUBT = "; the change may have been made all the same, so look before you repeat it"


@dataclass(frozen=True)
class _Failure:
    error: RegraftError
    may_be_done: bool
    may_pass: bool
    asked_pause: int = 0


def with_retries(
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
