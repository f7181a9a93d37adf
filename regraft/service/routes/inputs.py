"""What routes take from a request.

Bodies are read raw: FastAPI would skip those sent without a Content-Type, and would parse the
rest on the event loop.
"""

import asyncio
import io
from collections.abc import AsyncIterator
from typing import Annotated, Any, TypeVar

from fastapi import Depends, HTTPException, Query, Request
from pydantic import BaseModel, ValidationError

from regraft.errors import InvalidInputError, TooLargeError, describe_faults
from regraft.graphs.formats import JSON, NPZ, decode_graph
from regraft.graphs.graph import Graph
from regraft.graphs.json_text import load_object
from regraft.limits import claim_memory, current_limits
from regraft.schemas import PageRequest
from regraft.service.core import Core
from regraft.service.routes.graph_schema import GRAPH_SCHEMA
from regraft.service.stores.records import Actor

Parsed = TypeVar("Parsed", bound=BaseModel)

_STALL_SECONDS = 60


async def _core(request: Request) -> Core:
    return request.app.state.core


async def _actor(request: Request) -> Actor:
    return Actor(request.state.caller.name, request.state.request_id)


async def _body(request: Request) -> bytes:
    """A declared length only gets an early refusal. Memory is claimed as the bytes arrive."""
    declared = int(request.headers.get("content-length", 0))
    _check_size(declared)
    request.state.account.require(declared)
    buffer, chunks = io.BytesIO(), request.stream()
    while chunk := await _next_chunk(chunks):
        _check_size(buffer.tell() + len(chunk))
        claim_memory(len(chunk))
        buffer.write(chunk)
    return buffer.getvalue()


async def _next_chunk(chunks: AsyncIterator[bytes]) -> bytes:
    try:
        async with asyncio.timeout(_STALL_SECONDS):
            return await anext(chunks, b"")
    except TimeoutError:
        detail = f"no more of the body came for {_STALL_SECONDS} seconds"
        raise HTTPException(408, detail, {"Connection": "close"}) from None


def _check_size(size: int) -> None:
    if size > (most := current_limits().body):
        raise TooLargeError(f"the body is larger than the limit of {most:,} bytes (--max-body)")


Service = Annotated[Core, Depends(_core)]
Acting = Annotated[Actor, Depends(_actor)]
Body = Annotated[bytes, Depends(_body)]
Paging = Annotated[PageRequest, Query()]


def parse_graph(request: Request, body: bytes) -> Graph:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    return decode_graph(body, media_type, labels=False)


def parse_json(schema: type[Parsed], body: bytes) -> Parsed:
    try:
        return schema.model_validate(load_object(body or b"{}", "the body", InvalidInputError))
    except ValidationError as fault:
        raise InvalidInputError(describe_faults(fault.errors())) from None


def _documented_body(schemas: dict[str, Any], required: bool = True) -> dict[str, Any]:
    """The OpenAPI entry for a raw body, from a JSON schema per media type."""
    content = {media_type: {"schema": schema} for media_type, schema in schemas.items()}
    return {"requestBody": {"required": required, "content": content}}


def json_body(schema: type[BaseModel], required: bool = True) -> dict[str, Any]:
    # A nested schema is one that a reply has too, so the document's components hold it.
    document = schema.model_json_schema(ref_template="#/components/schemas/{model}")
    document.pop("$defs", None)
    return _documented_body({JSON: document}, required)


BYTES = {"type": "string", "format": "binary"}
OCTETS = "application/octet-stream"
BUNDLE_BODY = _documented_body({OCTETS: BYTES})
GRAPH_BODY = _documented_body({JSON: GRAPH_SCHEMA, NPZ: BYTES})
