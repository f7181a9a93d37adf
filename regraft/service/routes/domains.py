import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi import Request as HttpRequest
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from regraft.graphs.formats import JSON
from regraft.schemas import Domain, ForgettingReport, LateLabels, Page, Request, Settings
from regraft.service.routes.inputs import (
    GRAPH_BODY,
    Body,
    Paging,
    Service,
    UnlabelledGraph,
    documented_body,
    parse_json,
)

_POLL_SECONDS = 0.1

router = APIRouter(tags=["domains"])


class _WaitQuery(Request):
    wait: float = Field(0, ge=0, le=3600, description="Seconds to wait for the domain to end.")


@router.put(
    "/{model}/domains/{name}",
    status_code=202,
    responses={200: {"model": Domain, "description": "The same domain was sent before."}},
    openapi_extra=GRAPH_BODY,
)
def submit_domain(
    service: Service,
    model: str,
    name: str,
    graph: UnlabelledGraph,
    settings: Annotated[Settings, Query()],
    response: Response,
) -> Domain:
    """Queue a graph for adaptation. Another graph or other settings under its name is a 409."""
    domain, queued = service.domains.submit(model, name, graph, settings)
    response.status_code = 202 if queued else 200
    return domain


@router.get("/{model}/domains")
def list_domains(service: Service, model: str, page: Paging) -> Page[Domain]:
    return service.domains.page(model, page)


@router.get("/{model}/domains/{name}")
async def describe_domain(
    service: Service,
    model: str,
    name: str,
    query: Annotated[_WaitQuery, Query()],
    http: HttpRequest,
) -> Domain:
    # Waiting on the event loop leaves the thread pool to predictions.
    deadline = time.monotonic() + query.wait
    while True:
        domain = await run_in_threadpool(service.domains.describe, model, name)
        pointless = http.app.state.stopping or await http.is_disconnected()
        if domain.ended or pointless or time.monotonic() >= deadline:
            return domain
        await asyncio.sleep(_POLL_SECONDS)


@router.put(
    "/{model}/domains/{name}/labels",
    openapi_extra=documented_body({JSON: LateLabels.model_json_schema()}),
)
def add_labels(service: Service, model: str, name: str, body: Body) -> Domain:
    """Late labels for some or all nodes, merged by node. They measure the domain's outcome."""
    return service.domains.add_labels(model, name, parse_json(LateLabels, body))


@router.get("/{model}/forgetting")
def report_forgetting(service: Service, model: str) -> ForgettingReport:
    """The current version on the source and on the domains along its ancestry."""
    return service.forgetting.report(model)
