"""The Open Inference Protocol, version 2, with Triton's binary tensors."""

from regraft.service.routes.v2.endpoints import router

__all__ = ["router"]
