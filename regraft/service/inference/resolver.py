"""Finding the version that a request asks for, or the last known one while the store is down."""

import logging
from dataclasses import replace

from regraft.errors import NotFoundError, RegraftError, UnavailableError, quoted
from regraft.schemas import CURRENT, SOURCE
from regraft.service.artifacts import Artifacts, LoadedVersion
from regraft.service.inference.predictor import Predictor
from regraft.service.store.store import Store

_STALE = "the store cannot be used, so this answer comes from the last version known to be current"

log = logging.getLogger(__name__)


class Resolver:
    """Each request asks the store, so a change shows at once on every server."""

    def __init__(self, artifacts: Artifacts) -> None:
        self._artifacts, self._store = artifacts, artifacts.storage.store
        self._last: dict[str, LoadedVersion] = {}
        # By model. Until `refresh` clears one, requests do not wait for the store to fail again.
        self._faults: dict[str, str] = {}
        self.store_is_up = True

    def refresh(self) -> None:
        """Load every current version before it is asked for, and see whether the store is back."""
        try:
            names = [model.view.name for model in self._store.models]
        except UnavailableError as fault:
            if self.store_is_up:
                log.error("%s", fault)
            self.store_is_up = False
            return
        self.store_is_up = True
        for name in {*names, *self._last, *self._faults}:
            try:
                self._load(name, CURRENT)
            except NotFoundError:
                continue
            except RegraftError as fault:
                self._note(name, fault)

    def require_ready(self) -> None:
        """As of the last refresh, so that a stalled store cannot stall the answer."""
        for name, fault in self._faults.copy().items():
            if name not in self._last:
                raise UnavailableError(f"a model cannot predict: {fault}")

    def stale_models(self) -> int:
        return len(self._faults if self.store_is_up else self._last)

    def resolve(self, name: str, asked: int | str, domain: str | None = None) -> Predictor:
        predictor = self._predictor(name, asked)
        if domain is None:
            return predictor
        return replace(
            predictor, pinned=_profile_name(self._store, name, predictor.version, domain)
        )

    def _predictor(self, name: str, asked: int | str) -> Predictor:
        last = self._last.get(name)
        if last is None or asked not in (CURRENT, last.number):
            return Predictor(self._load(name, asked))
        if self.store_is_up and name not in self._faults:
            try:
                return Predictor(self._load(name, asked))
            except UnavailableError as fault:
                self._note(name, fault)
        return Predictor(last, (_STALE,))

    def _load(self, name: str, asked: int | str) -> LoadedVersion:
        try:
            state = self._store.read(name)
        except NotFoundError:
            self._last.pop(name, None)
            self._faults.pop(name, None)
            raise
        version = state.version(asked)
        loaded = self._last.get(name)  # there may be more models than are cached
        if loaded is None or loaded.weights_blob != version.weights_blob:
            loaded = self._artifacts.loaded(version)
        if asked == CURRENT:
            self._last[name] = loaded
            self._faults.pop(name, None)
        return loaded

    def _note(self, name: str, fault: RegraftError) -> None:
        if name not in self._faults:
            log.error("the current version cannot be loaded: %s", fault, extra={"model": name})
        self._faults[name] = str(fault)


def _profile_name(store: Store, model: str, version: LoadedVersion, asked: str) -> str:
    """A domain that made no version is answered as it was at the end of its run."""
    known = [*(profile.name for profile in version.classifier.router.profiles), SOURCE]
    if asked in known:
        return asked
    domain = store.read(model).domains.find(asked)
    if domain is None:
        why = f"the model {model!r} has no domain {quoted(asked)}"
    elif not domain.is_done:
        why = f"{asked!r} has no correction, since its status is {domain.view.status}"
    elif not domain.names_correction and any(name.startswith("#") for name in known):
        why = f"the release that adapted to {asked!r} gave its corrections no names"
    elif (name := domain.view.without_rerun().correction or SOURCE) in known:
        return name
    else:
        why = f"the correction that {asked!r} got is not in this version"
    raise NotFoundError(f"domain: {why}; version {version.number} answers as {', '.join(known)}")
