"""The FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import version

from anyio import CapacityLimiter
from fastapi import Depends, FastAPI

from regraft.limits import Limits
from regraft.schemas import ErrorReply
from regraft.service.access import Keys
from regraft.service.batches import Batches
from regraft.service.budget import MemoryBudget
from regraft.service.core import Core
from regraft.service.metrics import Metrics
from regraft.service.periodic import every
from regraft.service.routes import dashboard, docs, domains, health, inference, models, v2, versions
from regraft.service.routes.admission import Admission
from regraft.service.routes.errors import install_error_handlers
from regraft.service.routes.roles import require_role

_REFRESH_SECONDS = 1.0
_INFERENCE_THREADS = 16


def create_app(core: Core, keys: Keys | None = None, limits: Limits | None = None) -> FastAPI:
    keys, limits = keys or Keys(), limits or Limits()
    app = FastAPI(
        title="regraft",
        version=version("regraft"),
        summary="Serves a graph neural network and adapts it to unlabelled graphs that drift.",
        responses={"4XX": {"model": ErrorReply}, 503: {"model": ErrorReply}},
        dependencies=[Depends(require_role)],
        lifespan=_lifespan,
        docs_url=None,
        redoc_url=None,
    )
    budget = MemoryBudget(limits.memory)
    app.state.core, app.state.metrics = core, Metrics(core, budget)
    app.state.stopping = False
    # Threads of their own, so that requests which wait on a stalled store cannot starve them.
    app.state.inference_threads = CapacityLimiter(_INFERENCE_THREADS)
    app.add_middleware(inference.with_shortcut)
    app.add_middleware(
        Admission, keys=keys, limits=limits, budget=budget, metrics=app.state.metrics
    )
    install_error_handlers(app)
    for module in (health, docs, dashboard, models, versions, inference, domains, v2):
        app.include_router(module.router)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    refresh = app.state.core.serving.refresh
    refresh()
    app.state.batches = Batches(app.state.core.serving)
    with every(_REFRESH_SECONDS, refresh), closing(app.state.batches):
        yield
