"""The dashboard: its static files, and the one route that it polls."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

from regraft.schemas import StatusPage
from regraft.service.routes.inputs import Paging, Service
from regraft.service.routes.roles import open_to

_FILES = StaticFiles(directory=Path(__file__).parents[1] / "assets")
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
# With this, the browser itself refuses to parse a string as HTML.
_STRICT_POLICY = f"{POLICY}; require-trusted-types-for 'script'"

router = APIRouter()


async def asset(request: Request, path: str, policy: str = _STRICT_POLICY) -> Response:
    reply = await _FILES.get_response(path, request.scope)
    reply.headers["Content-Security-Policy"] = policy
    reply.headers["X-Content-Type-Options"] = "nosniff"
    reply.headers["Cache-Control"] = "no-cache"  # or an upgrade would mix old files with new
    return reply


@router.get("/", include_in_schema=False)
@open_to("predict")
async def show_dashboard(request: Request) -> Response:
    return await asset(request, "index.html")


@router.get("/assets/{path:path}", include_in_schema=False)
@open_to("predict")
async def send_asset(request: Request, path: str) -> Response:
    return await asset(request, path)


@router.get("/v1/status", tags=["models"])
@open_to("predict")
def list_statuses(service: Service, page: Paging, request: Request) -> StatusPage:
    """Whether each model is well, and why."""
    return StatusPage(**dict(service.statuses.page(page)), role=request.state.caller.role)
