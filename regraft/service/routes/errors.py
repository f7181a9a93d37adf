"""Every failure as ``{"error", "code"}``, with a fitting status."""

from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from regraft import errors

_STATUSES = {
    errors.InvalidInputError: 422,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.UnavailableError: 503,
}


def install_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(errors.RegraftError)
    async def ours(_: Request, fault: errors.RegraftError) -> JSONResponse:
        status = next((s for kind, s in _STATUSES.items() if isinstance(fault, kind)), 500)
        return _reply(status, str(fault), fault.code)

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

    @app.exception_handler(ClientDisconnect)
    async def hung_up(_: Request, __: ClientDisconnect) -> JSONResponse:
        return _reply(400, "the request's body was cut short", errors.InvalidInputError.code)

    @app.exception_handler(Exception)
    async def unexpected(_: Request, __: Exception) -> JSONResponse:
        return _reply(500, "the server failed; its log has the cause", errors.RegraftError.code)


def _reply(status: int, message: str, code: str) -> JSONResponse:
    return JSONResponse({"error": message, "code": code}, status)
