from typing import Annotated

import numpy as np
import orjson
from fastapi import APIRouter, Header, Query, Response

from regraft.graphs.archives import write_arrays
from regraft.graphs.formats import JSON, NPZ, storable_ids
from regraft.schemas import Prediction, Request, ShiftReport, VersionNumber
from regraft.service.routes.inputs import BYTES, GRAPH_BODY, Service, UnlabelledGraph

router = APIRouter(tags=["inference"])


class _VersionQuery(Request):
    version: VersionNumber | None = None


@router.post(
    "/{model}/predict",
    response_model=Prediction,
    responses={200: {"content": {NPZ: {"schema": BYTES}}}},
    openapi_extra=GRAPH_BODY,
)
def predict(
    service: Service,
    model: str,
    graph: UnlabelledGraph,
    query: Annotated[_VersionQuery, Query()],
    accept: Annotated[str, Header(include_in_schema=False)] = "",
) -> Response:
    """Each node's class and probabilities, in input order, all from one version."""
    answer = service.models.predict(model, graph, query.version)
    reply = {
        "version": answer.version,
        "classes": answer.classes,
        "labels": answer.log_p.argmax(axis=1),
        "probabilities": np.exp(answer.log_p),
        "warnings": graph.warnings,
    }
    ids = graph.node_ids
    if NPZ in accept.lower():
        arrays = {key: np.asarray(value) for key, value in reply.items()}
        arrays["warnings"] = arrays["warnings"].astype(str)
        if ids is not None:
            arrays["node_ids"] = storable_ids(ids)
        return Response(write_arrays(arrays), media_type=NPZ)
    reply["node_ids"] = None if ids is None else ids.tolist()
    return Response(orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY), media_type=JSON)


@router.post("/{model}/shift", openapi_extra=GRAPH_BODY)
def measure_shift(
    service: Service, model: str, graph: UnlabelledGraph, query: Annotated[_VersionQuery, Query()]
) -> ShiftReport:
    """How far the graph is from the source, and the estimated accuracy on it. Changes nothing."""
    return service.models.shift(model, graph, query.version)
