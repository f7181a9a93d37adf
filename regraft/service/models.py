"""Registered models and their versions: what a server does with them, apart from HTTP."""

import uuid
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from regraft import schemas
from regraft.diagnostics.shift import measure_shift
from regraft.errors import ConflictError, NotFoundError
from regraft.graphs.graph import Graph
from regraft.schemas import Model, Page, PageRequest, Rollback, ShiftReport, check_name
from regraft.service.blobs import content_hash
from regraft.service.library import Library
from regraft.service.paging import paged
from regraft.service.stores.base import Store
from regraft.service.stores.records import ModelRecord, VersionRecord, now
from regraft.training.bundle import Bundle


@dataclass(frozen=True, eq=False)
class Answer:
    version: int
    classes: list[str]
    log_p: np.ndarray


@dataclass(frozen=True)
class Models:
    store: Store
    library: Library

    def find_same(self, name: str, data: bytes) -> Model | None:
        """The model that this bundle already is. ConflictError if another has its name."""
        with suppress(NotFoundError):
            return _if_same_bundle(self.store.model(name), data)
        return None

    def register(self, name: str, data: bytes, parsed: Bundle | None = None) -> tuple[Model, bool]:
        """Returns the model and whether it is new. The same bundle again changes nothing.

        A caller that has already read ``data`` passes it as ``parsed`` too.
        """
        check_name("model", name)
        bundle = parsed or Bundle.from_bytes(data)
        if known := self.find_same(name, data):
            return known, False
        model_id, architecture = uuid.uuid4().hex, bundle.source.architecture
        view = Model(
            name=name,
            version=0,
            metric=bundle.source.metric,
            created_at=now(),
            **architecture.model_dump(),
        )
        blob = self.library.blobs.put(model_id, data)
        weights, memory = self.library.save_version(model_id, bundle.version)
        stored = self.store.add_model(
            ModelRecord(id=model_id, bundle_blob=blob, view=view),
            VersionRecord(version=0, weights_blob=weights, memory_blobs=memory),
        )
        if stored.id != model_id:  # another upload took the name meanwhile
            self.library.blobs.remove_model(model_id)
        return _if_same_bundle(stored, data), stored.id == model_id

    def describe(self, name: str) -> Model:
        return self.store.model(name).view

    def page(self, request: PageRequest) -> Page[Model]:
        return paged(request, self.store.models, lambda model: model.view, lambda view: view.name)

    def remove(self, name: str) -> None:
        model = self.store.model(name)
        self.store.remove_model(model)
        self.library.blobs.remove_model(model.id)

    def load_all(self) -> None:
        """Raises unless every model's current version can predict."""
        for model in self.store.models():
            self.library.classifier(model, self._version(model, None))

    def predict(self, name: str, graph: Graph, number: int | None) -> Answer:
        model = self.store.model(name)
        version = self._version(model, number)
        classifier = self.library.classifier(model, version)
        log_p = classifier.log_probabilities(classifier.architecture.conform(graph))
        return Answer(version.version, model.view.classes, log_p)

    def shift(self, name: str, graph: Graph, number: int | None) -> ShiftReport:
        model = self.store.model(name)
        return measure_shift(*self.library.read(model, self._version(model, number), graph))

    def versions(self, name: str, request: PageRequest) -> Page[schemas.Version]:
        model = self.store.model(name)
        return paged(
            request,
            lambda page: self.store.versions(model, page),
            lambda record: schemas.Version.model_validate(record, from_attributes=True),
            lambda view: str(view.version),
        )

    def bundle(self, name: str, number: int) -> bytes:
        model = self.store.model(name)
        version = self.library.version(self.store.version(model, number))
        return Bundle(self.library.source(model), version).to_bytes()

    def roll_back(self, name: str, request: Rollback) -> Model:
        return self.store.roll_back(self.store.model(name), request).view

    def _version(self, model: ModelRecord, number: int | None) -> VersionRecord:
        return self.store.version(model, model.view.version if number is None else number)


def _if_same_bundle(model: ModelRecord, data: bytes) -> Model:
    if not model.bundle_blob.endswith(content_hash(data)):
        raise ConflictError(
            f"the model {model.view.name!r} already exists, from another bundle; "
            "choose another name, or remove that model first"
        )
    return model.view
