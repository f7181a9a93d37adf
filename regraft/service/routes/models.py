from fastapi import APIRouter, Response

from regraft.graphs.formats import JSON
from regraft.schemas import Model, Page, Rollback, Version, VersionNumber
from regraft.service.routes.inputs import BYTES, Body, Paging, Service, documented_body, parse_json

_OCTETS = "application/octet-stream"

router = APIRouter(tags=["models"])


@router.get("")
def list_models(service: Service, page: Paging) -> Page[Model]:
    return service.models.page(page)


@router.get("/{model}")
def describe_model(service: Service, model: str) -> Model:
    return service.models.describe(model)


@router.put(
    "/{model}",
    status_code=201,
    responses={200: {"model": Model, "description": "That bundle already had this name."}},
    openapi_extra=documented_body({_OCTETS: BYTES}),
)
def upload_model(service: Service, model: str, body: Body, response: Response) -> Model:
    """The body is a `.regraft` file. Another bundle under a known name is a 409."""
    view, created = service.models.register(model, body)
    response.status_code = 201 if created else 200
    return view


@router.delete("/{model}", status_code=204)
def remove_model(service: Service, model: str) -> None:
    """Its versions, domains and labels go with it."""
    service.models.remove(model)


@router.get("/{model}/versions")
def list_versions(service: Service, model: str, page: Paging) -> Page[Version]:
    return service.models.versions(model, page)


@router.get(
    "/{model}/versions/{version}/bundle",
    response_class=Response,
    responses={200: {"content": {_OCTETS: {"schema": BYTES}}}},
)
def download_bundle(service: Service, model: str, version: VersionNumber) -> Response:
    """That version with its memory, as a `.regraft` file."""
    bundle = service.models.bundle(model, version)
    disposition = f'attachment; filename="{model}-{version}.regraft"'
    return Response(bundle, media_type=_OCTETS, headers={"Content-Disposition": disposition})


@router.post(
    "/{model}/rollback",
    openapi_extra=documented_body({JSON: Rollback.model_json_schema()}, required=False),
)
def roll_back(service: Service, model: str, body: Body) -> Model:
    """Make `version`, or else the current version's parent, current. Later versions stay."""
    return service.models.roll_back(model, parse_json(Rollback, body))
