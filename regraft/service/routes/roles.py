"""The role that each route needs. It is admin unless the route says otherwise."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from regraft.service.access import Role

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

_LEAST_ROLES: dict[Callable[..., Any], Role] = {}
_documented_key = HTTPBearer(auto_error=False, description="Needed if the server has API keys.")


def open_to(role: Role) -> Callable[[Endpoint], Endpoint]:
    def mark(endpoint: Endpoint) -> Endpoint:
        _LEAST_ROLES[endpoint] = role
        return endpoint

    return mark


async def require_role(request: Request, _: Annotated[object, Depends(_documented_key)]) -> None:
    request.state.caller.require(_LEAST_ROLES.get(request.scope["endpoint"], "admin"))
