"""The models that a server starts with."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import torch

from regraft.errors import ConflictError, InvalidInputError, NotFoundError, naming
from regraft.graphs.csbm import drifting_stream
from regraft.schemas import SOURCE, check_name
from regraft.service.models import Models
from regraft.service.store.records import Actor
from regraft.training.bundle import Bundle
from regraft.training.fit import FitSettings, fit

# By model name: a file's bytes, and what they hold.
Bundles = dict[str, tuple[bytes, Bundle]]

_SERVE = Actor("regraft serve")
_DEMO = "demo"


def read_bundles(paths: Sequence[Path]) -> Bundles:
    bundles: Bundles = {}
    for path in paths:
        with naming(path):
            name, data = check_name("model", path.stem), path.read_bytes()
            if bundles.setdefault(name, (data, Bundle.from_bytes(data)))[0] != data:
                raise InvalidInputError("an earlier bundle has the same name")
    return bundles


def register(models: Models, bundles: Bundles) -> None:
    for name, (data, _) in bundles.items():
        try:
            models.find_same(name, data)
        except ConflictError:
            raise ConflictError(
                f"the store already has a model {name!r}, from another bundle. Rename the file, "
                "use another --store, or run a bare `regraft serve` and POST the file to "
                f"/v1/models/{name}/versions"
            ) from None
    for name, (data, parsed) in bundles.items():
        models.register(name, data, _SERVE, parsed)


def register_demo(models: Models, device: torch.device) -> None:
    try:
        models.describe(_DEMO)
    except NotFoundError:
        bundle = fit([drifting_stream()[SOURCE]], FitSettings(), device)
        with suppress(ConflictError):  # another server was quicker
            models.register(_DEMO, bundle.to_bytes(), _SERVE, bundle)
