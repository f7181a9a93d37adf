from collections.abc import Callable
from typing import Annotated, TypeVar

import numpy as np
import orjson
from anyio import to_thread
from fastapi import APIRouter, Query, Response
from fastapi import Request as HttpRequest
from pydantic import Field

from regraft.graphs.archives import write_arrays
from regraft.graphs.formats import JSON, NPZ, storable_ids
from regraft.schemas import CURRENT, NAME, Prediction, Request, ShiftReport
from regraft.service.routes.inputs import BYTES, GRAPH_BODY, Body, Service, parse_graph
from regraft.service.routes.roles import open_to
from regraft.service.serving import Answer

Reply = TypeVar("Reply")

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
async def predict(
    service: Service, model: str, body: Body, query: _Asked, http: HttpRequest
) -> Response:
    """Each node's class and probabilities, in input order, all from one version."""

    def respond() -> Response:
        graph = parse_graph(http, body)
        answer = service.serving.predict(model, graph, query.asked)
        return _encoded(
            answer, graph.node_ids, as_npz=NPZ in http.headers.get("accept", "").lower()
        )

    return await _computed(http, respond)


@router.post("/shift", openapi_extra=GRAPH_BODY)
@open_to("predict")
async def measure_shift(
    service: Service, model: str, body: Body, query: _Asked, http: HttpRequest
) -> ShiftReport:
    """How far the graph is from the source, and the estimated accuracy on it. Changes nothing."""
    return await _computed(
        http, lambda: service.serving.shift(model, parse_graph(http, body), query.asked)
    )


async def _computed(http: HttpRequest, compute: Callable[[], Reply]) -> Reply:
    return await to_thread.run_sync(compute, limiter=http.app.state.inference_threads)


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
