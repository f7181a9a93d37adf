from fastapi import APIRouter

from regraft.errors import RegraftError, UnavailableError
from regraft.service.routes.inputs import Service

router = APIRouter(tags=["health"])


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def alive() -> dict[str, str]:
    return {"status": "alive"}


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz")
def ready(service: Service) -> dict[str, str]:
    """200 when every registered model can predict, and 503 otherwise."""
    try:
        service.models.load_all()
    except RegraftError as fault:
        raise UnavailableError(f"a model cannot predict: {fault}") from fault
    return {"status": "ready"}
