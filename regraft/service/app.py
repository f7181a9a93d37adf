"""The FastAPI application."""

from importlib.metadata import version

from fastapi import FastAPI

from regraft.schemas import ErrorReply
from regraft.service.core import Core
from regraft.service.routes import domains, health, inference, models
from regraft.service.routes.errors import install_error_handlers


def create_app(core: Core) -> FastAPI:
    app = FastAPI(
        title="regraft",
        version=version("regraft"),
        summary="Serves a graph neural network and adapts it to unlabelled graphs that drift.",
        responses={"4XX": {"model": ErrorReply}},
        redoc_url=None,
    )
    app.state.core = core
    app.state.stopping = False
    install_error_handlers(app)
    app.include_router(health.router)
    for module in (models, inference, domains):
        app.include_router(module.router, prefix="/v1/models")
    return app
