"""Registered models, their versions and their aliases: what a server does, apart from HTTP."""

import uuid
from contextlib import suppress

from regraft.errors import ConflictError, InvalidBundleError, NotFoundError, quoted
from regraft.schemas import (
    Alias,
    AliasChange,
    Event,
    Model,
    ModelSettings,
    Page,
    PageRequest,
    Rollback,
    Version,
    check_name,
)
from regraft.service.artifacts import Artifacts, add_root
from regraft.service.paging import paged, window
from regraft.service.status import Statuses
from regraft.service.store import publishing
from regraft.service.store.blobs import Upload, content_hash
from regraft.service.store.records import Actor, ModelRecord, VersionRecord, now
from regraft.service.store.state import ModelState
from regraft.service.webhooks import check_webhook
from regraft.training.bundle import Bundle

# Clients, queued graphs and late labels all rely on these staying as they are.
_FIXED = {"features", "feature_names", "categories", "classes", "directed", "task", "metric"}
_FIXED_INPUTS = {
    "edge_features",
    "edge_feature_names",
    "edge_categories",
    "edge_types",
    "node_types",
    "classified_types",
}


class Models:
    def __init__(self, artifacts: Artifacts, statuses: Statuses) -> None:
        self._statuses = statuses
        self._artifacts, self._storage = artifacts, artifacts.storage
        self._store = artifacts.storage.store

    def find_same(self, name: str, data: bytes) -> Model | None:
        """The model that this bundle already is. ConflictError if another has its name."""
        with suppress(NotFoundError):
            return _if_same_bundle(self._model(name), data)
        return None

    def register(
        self, name: str, data: bytes, actor: Actor, parsed: Bundle | None = None
    ) -> tuple[Model, bool]:
        """Returns the model and whether it is new. The same bundle again changes nothing.

        A caller that has already read ``data`` passes it as ``parsed`` too.
        """
        check_name("model", name)
        bundle = parsed or Bundle.from_bytes(data)
        if known := self.find_same(name, data):
            return known, False
        view = _describe(name, bundle)
        model = ModelRecord(id=uuid.uuid4().hex, bundle_hash=content_hash(data), view=view)
        root = add_root(upload := Upload(model.id), data, bundle)
        with self._storage.uploading(model, upload):
            stored = self._store.add_model(model, root, actor)
        return _if_same_bundle(stored, data), stored.id == model.id

    def add_root(self, name: str, data: bytes, actor: Actor) -> tuple[Version, bool]:
        """A retrained bundle as a version with no parent, and whether it is new."""
        state, bundle, digest = self._store.read(name), Bundle.from_bytes(data), content_hash(data)
        _require_alike(state.model.view, _describe(name, bundle))
        if known := publishing.same_root(state, digest):
            return _view(known), False
        root = add_root(upload := Upload(state.model.id), data, bundle)
        with self._storage.uploading(state.model, upload):
            root, is_new = self._store.change(state.model, publishing.add_root, root, digest, actor)
        return _view(root), is_new

    def describe(self, name: str, is_admin: bool = False) -> Model:
        model = self._model(name)
        return model.view.model_copy(update={"webhook": model.webhook if is_admin else None})

    def page(self, request: PageRequest) -> Page[Model]:
        return paged(request, self._store.models.page, lambda m: m.view, lambda view: view.name)

    def change(self, name: str, request: ModelSettings, actor: Actor) -> Model:
        model = self._model(name)
        if request.decision:
            request.decision.require_two(model.view.classes)
        if "webhook" not in request.model_fields_set:
            view = self._store.change(model, publishing.change_settings, request, actor)
            return view.model_copy(update={"webhook": model.webhook})
        origin = None if request.webhook is None else check_webhook(request.webhook)
        verdict = self._statuses.of_model(model).findings[0]
        view = self._store.change(model, publishing.set_webhook, request, origin, verdict, actor)
        return view.model_copy(update={"webhook": request.webhook})

    def remove(self, name: str) -> None:
        model = self._model(name)
        self._store.change(model, ModelState.drop)
        self._storage.delete_now([model.id])

    def versions(self, name: str, request: PageRequest) -> Page[Version]:
        versions = self._store.read(name).versions
        return paged(request, versions.page, _view, lambda view: str(view.version))

    def bundle(self, name: str, number: int) -> bytes:
        version = self._store.read(name).version(number)
        return Bundle(self._artifacts.source(version), self._artifacts.version(version)).to_bytes()

    def roll_back(self, name: str, request: Rollback, actor: Actor) -> Model:
        return self._store.change(self._model(name), publishing.roll_back, request, actor)

    def aliases(self, name: str, request: PageRequest) -> Page[Alias]:
        aliases = self._store.read(name).aliases
        return paged(
            request,
            lambda page: window(list(aliases), page),
            lambda alias: Alias(name=alias, version=aliases[alias]),
            lambda view: view.name,
        )

    def set_alias(self, name: str, alias: str, request: AliasChange, actor: Actor) -> Alias:
        model = self._model(name)
        check_name("alias", alias)
        return self._store.change(model, publishing.set_alias, alias, request, actor)

    def remove_alias(self, name: str, alias: str, actor: Actor) -> None:
        self._store.change(self._model(name), publishing.remove_alias, alias, actor)

    def events(self, name: str, request: PageRequest) -> Page[Event]:
        events = self._store.read(name).events
        return paged(request, events.page, lambda event: event.view, lambda view: str(view.id))

    def _model(self, name: str) -> ModelRecord:
        return self._store.read(name).model


def _describe(name: str, bundle: Bundle) -> Model:
    shape = bundle.source.architecture.model_dump()
    return Model(name=name, version=0, metric=bundle.source.metric, created_at=now(), **shape)


def _view(record: VersionRecord) -> Version:
    return Version.model_validate(record, from_attributes=True)


def _require_alike(model: Model, retrained: Model) -> None:
    ours, theirs = (one.inputs.model_dump(include=_FIXED_INPUTS) for one in (model, retrained))
    # The stored graphs of a plain model have no field that another could misread.
    for field in sorted(_FIXED | ({"inputs"} if model.inputs.fields and ours != theirs else set())):
        if (has := getattr(model, field)) != (given := getattr(retrained, field)):
            raise InvalidBundleError(
                f"{field}: the bundle has {quoted(given)}, but the model has {quoted(has)}; "
                "upload it as a model of its own"
            )


def _if_same_bundle(model: ModelRecord, data: bytes) -> Model:
    if model.bundle_hash != content_hash(data):
        raise ConflictError(
            f"the model {model.view.name!r} already exists, from another bundle; choose another "
            "name, remove that model first, or POST the bundle to its versions"
        )
    return model.view
