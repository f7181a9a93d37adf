"""A prediction's way from body to reply, whatever the protocol."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple, TypeVar

from anyio import to_thread
from fastapi import Request, Response

from regraft.errors import TooLargeError
from regraft.graphs.graph import Graph
from regraft.limits import Limits, current_limits, limited
from regraft.models.devices import release_card_memory
from regraft.service.http.budget import Account
from regraft.service.inference.predictor import Answer

Reply = TypeVar("Reply")

_SMALL_BYTES = 2**18
_SMALL_CLAIM = 2**24  # more than parsing such a body takes, unless one long name pads all others
_SMALL_NODES = 512


class Question(NamedTuple):
    graph: Graph
    reply: Callable[[Answer], Response]
    domain: str | None = None  # that it pins


def number_or_alias(version: str) -> int | str:
    return int(version) if version.isdigit() else version


async def predicted(
    http: Request, model: str, asked: int | str, body: bytes, read: Callable[[], Question]
) -> Response:
    """A small graph joins a batch, and any other gets a thread."""
    state = http.app.state
    question = _read_if_cheap(read, http.state.account) if len(body) <= _SMALL_BYTES else None
    if question and question.graph.num_nodes <= _SMALL_NODES:
        graph, reply, domain = question
        return reply(counted(http, model, await state.batches.predict(model, graph, asked, domain)))

    def respond() -> Response:
        graph, reply, domain = question or read()
        answer = state.service.resolver.resolve(model, asked, domain).predict(graph)
        return reply(counted(http, model, answer))

    return await computed(http, respond)


def counted(http: Request, model: str, answer: Answer) -> Answer:
    """Only once there is an answer, so that the model is one that exists."""
    http.app.state.metrics.count_prediction(model, corrected=answer.domain is not None)
    return answer


async def computed(http: Request, compute: Callable[[], Reply]) -> Reply:
    def run() -> Reply:
        try:
            return compute()
        finally:
            release_card_memory()

    return await to_thread.run_sync(run, limiter=http.app.state.inference_threads)


def _read_if_cheap(read: Callable[[], Question], account: Account) -> Question | None:
    """On the event loop, which for so little costs less than handing it to a thread."""
    try:
        with limited(_narrowed(current_limits()), partial(_charge_if_small, account)):
            return read()
    except TooLargeError:
        return None


def _charge_if_small(account: Account, size: int) -> None:
    if size > _SMALL_CLAIM:
        raise TooLargeError
    account.charge(size)


@cache
def _narrowed(limits: Limits) -> Limits:
    return replace(limits, unpacked=min(limits.unpacked, _SMALL_BYTES))
