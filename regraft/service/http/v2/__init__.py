"""The Open Inference Protocol, version 2, with Triton's binary tensors."""

from regraft.service.http.v2.endpoints import router

__all__ = ["router"]
