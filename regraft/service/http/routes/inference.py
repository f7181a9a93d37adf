from functools import lru_cache, partial
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, FastAPI, Query, Response
from fastapi import Request as HttpRequest
from fastapi.datastructures import QueryParams
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import Field, ValidationError
from starlette.types import Receive, Scope, Send

from regraft.graphs.formats import NPZ
from regraft.graphs.predictions import listed_sets
from regraft.schemas import Prediction, ShiftReport
from regraft.service.http.admission import open_to, require_role
from regraft.service.http.inputs import (
    BYTES,
    GRAPH_BODY,
    Body,
    DomainQuery,
    VersionQuery,
    parse_graph,
    read_body,
)
from regraft.service.http.replies import rows_reply, wants_npz
from regraft.service.inference.predictor import Answer
from regraft.service.inference.scheduler import PredictionRequest
from regraft.uncertainty.postprocessing import Outputs

router = APIRouter(prefix="/v1/models/{model}", tags=["inference"])


class _PredictionQuery(DomainQuery):
    edge_mask: bool = Field(False, description="Also return how far each edge took part.")
    calibrated: bool = Field(False, description="Return calibrated probabilities.")
    coverage: float | None = Field(
        None, gt=0, lt=1, description="Also return sets that hold the true class this often."
    )


@open_to("predict")
async def predict(
    model: str, body: Body, query: Annotated[_PredictionQuery, Query()], http: HttpRequest
) -> Response:
    """Each node's or graph's class and probabilities, in input order, all from one version."""

    def decode() -> PredictionRequest[Response]:
        graph, outputs = parse_graph(http, body), Outputs(query.calibrated, query.coverage)
        encode = partial(_encoded, http)
        return PredictionRequest(graph, encode, query.domain, query.edge_mask, outputs)

    return await http.app.state.scheduler.predict(model, query.asked, len(body), decode)


def add_prediction_route(app: FastAPI) -> None:
    """Call it before any router is included, since each one ahead would be searched first."""
    app.router.add_api_route(
        f"{router.prefix}/predict",
        predict,
        methods=["POST"],
        tags=router.tags,
        response_model=Prediction,
        responses={200: {"content": {NPZ: {"schema": BYTES}}}},
        openapi_extra=GRAPH_BODY,
        route_class_override=_PredictionRoute,
    )


class _PredictionRoute(APIRoute):
    """Fills in the arguments of ``predict`` itself.

    FastAPI's search of the routers and its dependency injection would add about a third to the CPU
    time of a small prediction.
    """

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST":
            return await super().handle(scope, receive, send)  # which refuses it
        await require_role(http := HttpRequest(scope, receive))
        body, query = await read_body(http), _parse_query(scope["query_string"])
        reply = await predict(scope["path_params"]["model"], body, query, http)
        return await reply(scope, receive, send)


@lru_cache(256)
def _parse_query(text: bytes) -> _PredictionQuery:
    try:
        return _PredictionQuery.model_validate(dict(QueryParams(text)))
    except ValidationError as fault:
        located = [{**each, "loc": ("query", *each["loc"])} for each in fault.errors()]
        raise RequestValidationError(located) from None


@router.post("/shift", openapi_extra=GRAPH_BODY)
@open_to("predict")
async def measure_shift(
    model: str, body: Body, query: Annotated[VersionQuery, Query()], http: HttpRequest
) -> ShiftReport:
    """How far the graph is from the source, and the estimated score on it. Changes nothing."""
    return await http.app.state.scheduler.shift(
        model, query.asked, partial(parse_graph, http, body)
    )


def _encoded(http: HttpRequest, answer: Answer) -> Response:
    fields: dict[str, Any] = {
        "classes": answer.classes,
        "labels": answer.labels,
        "probabilities": np.exp(answer.log_p),
    }
    if answer.edge_mask is not None:
        fields["edge_mask"] = answer.edge_mask
    if answer.sets is not None:
        fields["sets"] = answer.sets if wants_npz(http) else listed_sets(answer.sets)
    return rows_reply(http, answer, fields)
