"""The routes that the command line and the benchmarks use."""

from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any, Self, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from regraft import errors
from regraft.schemas import (
    Domain,
    ErrorReply,
    ForgettingReport,
    Model,
    Page,
    Prediction,
    Settings,
    check_name,
)

if TYPE_CHECKING:
    import numpy as np

    from regraft.graphs.graph import Graph

Reply = TypeVar("Reply", bound=BaseModel)

_WAIT_SECONDS = 20
_PIECE = 2**20
_ERRORS = {
    401: errors.AccessError,
    403: errors.ForbiddenError,
    404: errors.NotFoundError,
    409: errors.ConflictError,
    413: errors.TooLargeError,
    422: errors.InvalidInputError,
    429: errors.BusyError,
}


class Client:
    """A refusal raises the matching ``RegraftError``, with the server's message."""

    def __init__(self, url: str, key: str | None = None) -> None:
        if key and not (key.isascii() and key.isprintable()):
            raise errors.InvalidInputError("the API key must be printable ASCII")
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL as fault:
            raise errors.InvalidInputError(f"url: {fault}") from None
        if address.scheme not in ("http", "https") or not address.host:
            raise errors.InvalidInputError("url: it must start with http:// or https:// and a host")
        self._shown_url = address.copy_with(userinfo=b"")
        self._http = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {key}"} if key else None,
            timeout=httpx.Timeout(600, connect=5),
            trust_env=not _is_loopback(address.host),  # no proxy can reach this machine's loopback
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def models(self) -> Iterator[Model]:
        return self._pages(Page[Model], "/v1/models")

    def model(self, model: str) -> Model:
        return self._call(Model, "GET", _path(model))

    def upload(self, model: str, bundle: bytes) -> Model:
        return self._call(Model, "PUT", _path(model), content=bundle)

    def remove(self, model: str) -> None:
        self._request("DELETE", _path(model))

    def download(self, model: str, version: int) -> bytes:
        return self._request("GET", f"{_path(model)}/versions/{version}/bundle").content

    def predict(self, model: str, graph: "Graph", version: int | None = None) -> Prediction:
        query = {} if version is None else {"version": version}
        path = f"{_path(model)}/predict"
        return self._call(Prediction, "POST", path, params=query, **_graph_body(graph))

    def submit(self, model: str, name: str, graph: "Graph", settings: Settings) -> Domain:
        query = settings.model_dump()
        return self._call(Domain, "PUT", _path(model, name), params=query, **_graph_body(graph))

    def wait(self, model: str, name: str) -> Domain:
        """The domain, once it has ended."""
        while True:
            domain = self._call(Domain, "GET", _path(model, name), params={"wait": _WAIT_SECONDS})
            if domain.ended:
                return domain

    def domains(self, model: str) -> Iterator[Domain]:
        return self._pages(Page[Domain], f"{_path(model)}/domains")

    def add_labels(self, model: str, name: str, labels: "np.ndarray") -> Domain:
        path = f"{_path(model, name)}/labels"
        return self._call(Domain, "PUT", path, json={"labels": labels.tolist()})

    def forgetting(self, model: str) -> ForgettingReport:
        return self._call(ForgettingReport, "GET", f"{_path(model)}/forgetting")

    def _pages(self, schema: type[Page[Reply]], path: str) -> Iterator[Reply]:
        page = self._call(schema, "GET", path)
        yield from page.items
        while page.next is not None:
            page = self._call(schema, "GET", path, params={"after": page.next})
            yield from page.items

    def _call(self, schema: type[Reply], method: str, path: str, **request: Any) -> Reply:
        return self._parse(schema, self._request(method, path, **request))

    def _request(self, method: str, path: str, **request: Any) -> httpx.Response:
        if (body := request.get("content")) is not None:
            request["content"] = in_pieces(body)
            request["headers"] = {**request.get("headers", {}), "Content-Length": str(len(body))}
        try:
            response = self._http.request(method, path, **request)
        except httpx.RequestError as fault:
            raise errors.UnavailableError(
                f"no answer from {self._shown_url} ({fault}); is `regraft serve` running there?"
            ) from None
        if not response.is_success:
            error = _ERRORS.get(response.status_code, errors.UnavailableError)
            raise error(self._parse(ErrorReply, response).error)
        return response

    def _parse(self, schema: type[Reply], response: httpx.Response) -> Reply:
        try:
            return schema.model_validate_json(response.content)
        except ValidationError:
            raise errors.UnavailableError(
                f"{self._shown_url} answered {response.status_code}, but not as regraft does"
            ) from None


def in_pieces(body: bytes) -> Iterator[bytes]:
    """Given one huge body, httpx copies all that is left of it after every send."""
    return (body[start : start + _PIECE] for start in range(0, len(body), _PIECE))


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _path(model: str, domain: str | None = None) -> str:
    path = f"/v1/models/{check_name('model', model)}"
    return path if domain is None else f"{path}/domains/{check_name('domain', domain)}"


def _graph_body(graph: "Graph") -> dict[str, Any]:
    from regraft.graphs.formats import NPZ, to_npz  # SciPy would double the time to import this

    return {"content": to_npz(graph.without_labels()), "headers": {"Content-Type": NPZ}}
