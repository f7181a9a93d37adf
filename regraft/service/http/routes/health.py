from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest

from regraft.service.http.admission import open_to
from regraft.service.http.inputs import ServiceDep

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"

router = APIRouter(tags=["health"])


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
@open_to("predict")
async def alive() -> dict[str, str]:
    return {"status": "alive"}


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz")
@open_to("predict")
async def ready(service: ServiceDep) -> dict[str, str]:
    """200 when every registered model can predict, if only from its last known version."""
    service.resolver.require_ready()
    return {"status": "ready"}


@router.get("/metrics", response_class=PlainTextResponse)
@open_to("predict")
def export_metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    return Response(generate_latest(request.app.state.metrics.registry), media_type=_METRICS_TYPE)
