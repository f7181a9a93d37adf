"""One server's routes, with the replies left as they come."""

from collections.abc import Mapping
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel

from regraft.graphs.formats import NPZ, to_npz
from regraft.graphs.graph import Graph

Item = TypeVar("Item", bound=BaseModel)


class Api(httpx.Client):
    """Paths start at a model's name."""

    def __init__(self, url: str) -> None:
        # Well before the server closes an idle connection, which could cut a request off.
        limits = httpx.Limits(keepalive_expiry=1)
        super().__init__(base_url=f"{url}/v1/models/", timeout=120, limits=limits, trust_env=False)

    def attempt(self, method: str, path: str, **request: Any) -> httpx.Response | None:
        """None if no answer came."""
        try:
            return self.request(method, path, **request)
        except httpx.TransportError:
            return None

    def listed(self, kind: type[Item], path: str) -> list[Item]:
        items: list[Item] = []
        query = {"limit": 1000}
        while True:
            page = self.get(path, params=query).raise_for_status().json()
            items += map(kind.model_validate, page["items"])
            if page["next"] is None:
                return items
            query["after"] = page["next"]


def graph_request(graph: Graph, query: Mapping[str, object] | None = None) -> dict[str, Any]:
    body = to_npz(graph.without_labels())
    return {"content": body, "headers": {"Content-Type": NPZ}, "params": query}
