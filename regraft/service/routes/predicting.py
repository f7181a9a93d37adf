"""A prediction's way from body to reply, whatever the protocol."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import TypeVar

from anyio import to_thread
from fastapi import Request, Response

from regraft.errors import TooLargeError
from regraft.graphs.graph import Graph
from regraft.limits import Limits, current_limits, relimited
from regraft.models.devices import release_card_memory
from regraft.service.answerer import Answer

Reply = TypeVar("Reply")
# A request's graph, and what makes its reply.
Question = tuple[Graph, Callable[[Answer], Response]]

_SMALL_BYTES = 2**18
_SMALL_NODES = 512


def number_or_alias(version: str) -> int | str:
    return int(version) if version.isdigit() else version


async def predicted(
    http: Request, model: str, asked: int | str, body: bytes, read: Callable[[], Question]
) -> Response:
    """A small graph joins a batch, and any other gets a thread."""
    state = http.app.state
    if small := _if_small(body, read):
        graph, reply = small
        return reply(await state.batches.predict(model, graph, asked))

    def respond() -> Response:
        graph, reply = read()
        return reply(state.core.serving.resolve(model, asked).predict(graph))

    return await computed(http, respond)


async def computed(http: Request, compute: Callable[[], Reply]) -> Reply:
    def run() -> Reply:
        try:
            return compute()
        finally:
            release_card_memory()

    return await to_thread.run_sync(run, limiter=http.app.state.inference_threads)


def _if_small(body: bytes, read: Callable[[], Question]) -> Question | None:
    """Read on the event loop, which for so little costs less than handing it to a thread."""
    if len(body) <= _SMALL_BYTES:
        with suppress(TooLargeError), relimited(_narrowed(current_limits())):
            return read()
    return None


@cache
def _narrowed(limits: Limits) -> Limits:
    unpacked, nodes = min(limits.unpacked, _SMALL_BYTES), min(limits.nodes, _SMALL_NODES)
    return replace(limits, unpacked=unpacked, nodes=nodes)
