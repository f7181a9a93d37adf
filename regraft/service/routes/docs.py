from fastapi import APIRouter, Request, Response

from regraft.service.routes.dashboard import POLICY, asset
from regraft.service.routes.roles import open_to

router = APIRouter()


@router.get("/docs", include_in_schema=False)
@open_to("predict")
async def describe_api(request: Request) -> Response:
    """The page is open to all, but the document that it shows needs a key."""
    return await asset(request, "docs.html", POLICY)  # Swagger UI renders Markdown as HTML
