from functools import partial
from typing import Annotated, Any

import numpy as np
import orjson
from fastapi import APIRouter, Query, Response
from fastapi import Request as HttpRequest
from fastapi.routing import APIRoute
from pydantic import Field, field_validator
from starlette.types import ASGIApp, Receive, Scope, Send

from regraft.graphs.formats import JSON, NPZ
from regraft.graphs.formats.archives import write_arrays
from regraft.graphs.formats.npz import storable_ids
from regraft.schemas import CURRENT, NAME, Prediction, Request, ShiftReport
from regraft.service.http.admission import open_to
from regraft.service.http.inputs import BYTES, GRAPH_BODY, Body, ServiceDep, parse_graph, read_body
from regraft.service.http.predicting import Question, computed, counted, number_or_alias, predicted
from regraft.service.inference.predictor import Answer

router = APIRouter(prefix="/v1/models/{model}", tags=["inference"])


class VersionQuery(Request):
    version: str = Field(CURRENT, pattern=f"^{NAME}$", description="A number or an alias.")

    @property
    def asked(self) -> int | str:
        return number_or_alias(self.version)


class _PredictionQuery(VersionQuery):
    edge_mask: bool = Field(False, description="Also return how far each edge took part.")
    domain: str | None = Field(
        None, max_length=128, description="Answer as this domain, or as `source`."
    )

    @field_validator("domain")
    @classmethod
    def _require_name(cls, domain: str | None) -> str | None:
        if domain == "":
            raise ValueError("it is empty; in a URL, the name #1 is written %231")
        return domain


@router.post(
    "/predict",
    response_model=Prediction,
    responses={200: {"content": {NPZ: {"schema": BYTES}}}},
    openapi_extra=GRAPH_BODY,
)
@open_to("predict")
async def predict(
    service: ServiceDep,
    model: str,
    body: Body,
    query: Annotated[_PredictionQuery, Query()],
    http: HttpRequest,
) -> Response:
    """Each node's or graph's class and probabilities, in input order, all from one version."""

    def with_mask() -> Response:
        predictor = service.resolver.resolve(model, query.asked, query.domain)
        answer = predictor.predict(parse_graph(http, body), edge_mask=True)
        return _encoded(http, counted(http, model, answer))

    if query.edge_mask:
        return await computed(http, with_mask)
    return await _prediction(http, model, body, query.asked, query.domain)


@router.post("/shift", openapi_extra=GRAPH_BODY)
@open_to("predict")
async def measure_shift(
    service: ServiceDep,
    model: str,
    body: Body,
    query: Annotated[VersionQuery, Query()],
    http: HttpRequest,
) -> ShiftReport:
    """How far the graph is from the source, and the estimated accuracy on it. Changes nothing."""
    return await computed(
        http, lambda: service.resolver.resolve(model, query.asked).shift(parse_graph(http, body))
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


async def _prediction(
    http: HttpRequest, model: str, body: bytes, asked: int | str, domain: str | None = None
) -> Response:
    def read() -> Question:
        return Question(parse_graph(http, body), partial(_encoded, http), domain)

    return await predicted(http, model, asked, body, read)


def _encoded(http: HttpRequest, answer: Answer) -> Response:
    reply: dict[str, Any] = {
        "version": answer.version,
        "classes": answer.classes,
        "labels": answer.log_p.argmax(axis=1),
        "probabilities": np.exp(answer.log_p),
        "warnings": answer.warnings,
    }
    if answer.domain is not None:
        reply["domain"] = answer.domain
    if answer.edge_mask is not None:
        reply["edge_mask"] = answer.edge_mask
    named = {"node_ids": answer.node_ids, "graph_ids": answer.graph_ids}
    ids = {key: array for key, array in named.items() if array is not None}
    if NPZ in http.headers.get("accept", "").lower():
        arrays = {key: np.asarray(value) for key, value in reply.items()}
        arrays["warnings"] = arrays["warnings"].astype(str)
        arrays |= {key: storable_ids(array) for key, array in ids.items()}
        return Response(write_arrays(arrays), media_type=NPZ)
    reply |= {"domain": answer.domain, "node_ids": None}
    reply |= {key: array.tolist() for key, array in ids.items()}
    return Response(orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY), media_type=JSON)
