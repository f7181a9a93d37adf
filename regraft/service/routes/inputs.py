"""What routes take from a request.

Bodies are read raw: FastAPI would skip those sent without a Content-Type, and would parse the
rest on the event loop.
"""

from typing import Annotated, Any, TypeVar

from fastapi import Depends, Query, Request
from pydantic import BaseModel, ValidationError

from regraft.errors import InvalidInputError, describe_faults
from regraft.graphs.formats import JSON, NPZ, decode_graph
from regraft.graphs.graph import Graph
from regraft.graphs.json_text import load_object
from regraft.schemas import PageRequest
from regraft.service.core import Core

Parsed = TypeVar("Parsed", bound=BaseModel)


async def _core(request: Request) -> Core:
    return request.app.state.core


async def _body(request: Request) -> bytes:
    return await request.body()


Service = Annotated[Core, Depends(_core)]
Body = Annotated[bytes, Depends(_body)]
Paging = Annotated[PageRequest, Query()]


def _graph(request: Request, body: Body) -> Graph:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    return decode_graph(body, media_type, labels=False)


UnlabelledGraph = Annotated[Graph, Depends(_graph)]


def parse_json(schema: type[Parsed], body: bytes) -> Parsed:
    try:
        return schema.model_validate(load_object(body or b"{}", "the body", InvalidInputError))
    except ValidationError as fault:
        raise InvalidInputError(describe_faults(fault.errors())) from None


def documented_body(schemas: dict[str, Any], required: bool = True) -> dict[str, Any]:
    """The OpenAPI entry for a raw body, from a JSON schema per media type."""
    content = {media_type: {"schema": schema} for media_type, schema in schemas.items()}
    return {"requestBody": {"required": required, "content": content}}


BYTES = {"type": "string", "format": "binary"}
GRAPH_BODY = documented_body(
    {
        JSON: {
            "type": "object",
            "description": "x or its four CSR parts, and edge_index or edges. Optionally "
            "edge_weight, node_ids and feature_names.",
            "examples": [{"x": [[0.5, 1.0], [0.0, 2.0]], "edge_index": [[0], [1]]}],
        },
        NPZ: BYTES,
    }
)
