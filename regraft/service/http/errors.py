"""Every failure as ``{"error", "code"}``, with a fitting status."""

import logging
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from regraft import errors
from regraft.models.devices import is_out_of_memory

# An error takes the first that fits.
_STATUSES = {
    errors.StalledError: 408,
    errors.TooLargeError: 413,
    errors.InvalidInputError: 422,
    errors.ForbiddenError: 403,
    errors.AccessError: 401,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.BusyError: 429,
    errors.UnavailableError: 503,
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "2"},
    503: {"Retry-After": "2"},
}

log = logging.getLogger(__name__)


def error_reply(fault: Exception) -> JSONResponse:
    if isinstance(fault, errors.RegraftError):
        status = next((s for kind, s in _STATUSES.items() if isinstance(fault, kind)), 500)
        if status >= 500:
            log.error("%s", fault)
        return _reply(status, str(fault), fault.code)
    if isinstance(fault, ClientDisconnect):
        return _reply(400, "the request's body was cut short", errors.InvalidInputError.code)
    log.error("the request failed", exc_info=fault)
    if is_out_of_memory(fault):
        message = "the server ran out of memory; try again, or send a smaller graph"
        return _reply(503, message, errors.UnavailableError.code)
    return _reply(500, "the server failed; its log has the cause", errors.RegraftError.code)


def install_error_handlers(app: FastAPI) -> None:
    """For FastAPI's own errors. ``Admission`` answers the rest with ``error_reply``."""

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, fault: RequestValidationError) -> JSONResponse:
        return _reply(422, errors.describe_faults(fault.errors()), errors.InvalidInputError.code)

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, fault: HTTPException) -> JSONResponse:
        where = f"{request.method} {errors.quoted(request.url.path, 200)}"
        code = HTTPStatus(fault.status_code).name.lower()
        reply = _reply(fault.status_code, f"{where}: {fault.detail}; /docs lists the routes", code)
        reply.headers.update(fault.headers or {})
        return reply


def _reply(status: int, message: str, code: str) -> JSONResponse:
    return JSONResponse({"error": message, "code": code}, status, _HEADERS.get(status))
