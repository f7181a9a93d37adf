from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Annotated, TypeVar

import numpy as np
import orjson
from anyio import to_thread
from fastapi import APIRouter, Query, Response
from fastapi import Request as HttpRequest
from fastapi.routing import APIRoute
from pydantic import Field
from starlette.types import ASGIApp, Receive, Scope, Send

from regraft.errors import TooLargeError
from regraft.graphs.archives import write_arrays
from regraft.graphs.formats import JSON, NPZ, storable_ids
from regraft.graphs.graph import Graph
from regraft.limits import Limits, current_limits, relimited
from regraft.models.devices import release_card_memory
from regraft.schemas import CURRENT, NAME, Prediction, Request, ShiftReport
from regraft.service.answerer import Answer
from regraft.service.routes.inputs import BYTES, GRAPH_BODY, Body, Service, parse_graph, read_body
from regraft.service.routes.roles import open_to

Reply = TypeVar("Reply")

_SMALL_BYTES = 2**18
_SMALL_NODES = 512

router = APIRouter(prefix="/v1/models/{model}", tags=["inference"])


class _VersionQuery(Request):
    version: str = Field(CURRENT, pattern=f"^{NAME}$", description="A number or an alias.")

    @property
    def asked(self) -> int | str:
        return int(self.version) if self.version.isdigit() else self.version


_Asked = Annotated[_VersionQuery, Query()]


@router.post(
    "/predict",
    response_model=Prediction,
    responses={200: {"content": {NPZ: {"schema": BYTES}}}},
    openapi_extra=GRAPH_BODY,
)
@open_to("predict")
async def predict(model: str, body: Body, query: _Asked, http: HttpRequest) -> Response:
    """Each node's class and probabilities, in input order, all from one version."""
    return await _prediction(http, model, body, query.asked)


@router.post("/shift", openapi_extra=GRAPH_BODY)
@open_to("predict")
async def measure_shift(
    service: Service, model: str, body: Body, query: _Asked, http: HttpRequest
) -> ShiftReport:
    """How far the graph is from the source, and the estimated accuracy on it. Changes nothing."""
    return await _computed(
        http, lambda: service.serving.resolve(model, query.asked).shift(parse_graph(http, body))
    )


def with_shortcut(app: ASGIApp) -> ASGIApp:
    """Routing and dependencies cost more than a small prediction, so a plain one skips them.

    It needs no check of its role, since every caller has the lowest.
    """
    [route] = (r for r in router.routes if isinstance(r, APIRoute) and r.endpoint is predict)

    async def handle(scope: Scope, receive: Receive, send: Send) -> None:
        is_plain = scope.get("method") == "POST" and not scope["query_string"]
        if not (is_plain and (match := route.path_regex.match(scope["path"]))):
            return await app(scope, receive, send)
        scope["route"], http = route, HttpRequest(scope, receive)
        reply = await _prediction(http, match["model"], await read_body(http), CURRENT)
        return await reply(scope, receive, send)

    return handle


async def _prediction(http: HttpRequest, model: str, body: bytes, asked: int | str) -> Response:
    as_npz, state = NPZ in http.headers.get("accept", "").lower(), http.app.state
    if graph := _if_small(http, body):
        return _encoded(await state.batches.predict(model, graph, asked), graph.node_ids, as_npz)

    def respond() -> Response:
        graph = parse_graph(http, body)
        return _encoded(
            state.core.serving.resolve(model, asked).predict(graph), graph.node_ids, as_npz
        )

    return await _computed(http, respond)


def _if_small(http: HttpRequest, body: bytes) -> Graph | None:
    """Read on the event loop, which for so little costs less than handing it to a thread."""
    if len(body) <= _SMALL_BYTES:
        with suppress(TooLargeError), relimited(_narrowed(current_limits())):
            return parse_graph(http, body)
    return None


@cache
def _narrowed(limits: Limits) -> Limits:
    unpacked, nodes = min(limits.unpacked, _SMALL_BYTES), min(limits.nodes, _SMALL_NODES)
    return replace(limits, unpacked=unpacked, nodes=nodes)


async def _computed(http: HttpRequest, compute: Callable[[], Reply]) -> Reply:
    def run() -> Reply:
        try:
            return compute()
        finally:
            release_card_memory()

    return await to_thread.run_sync(run, limiter=http.app.state.inference_threads)


def _encoded(answer: Answer, ids: np.ndarray | None, as_npz: bool) -> Response:
    reply = {
        "version": answer.version,
        "classes": answer.classes,
        "labels": answer.log_p.argmax(axis=1),
        "probabilities": np.exp(answer.log_p),
        "warnings": answer.warnings,
    }
    if as_npz:
        arrays = {key: np.asarray(value) for key, value in reply.items()}
        arrays["warnings"] = arrays["warnings"].astype(str)
        if ids is not None:
            arrays["node_ids"] = storable_ids(ids)
        return Response(write_arrays(arrays), media_type=NPZ)
    reply["node_ids"] = None if ids is None else ids.tolist()
    return Response(orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY), media_type=JSON)
