"""Finding the version that a request asks for, or the last known one while the store is down."""

import logging
from dataclasses import replace

from regraft.errors import NotFoundError, RegraftError, UnavailableError
from regraft.schemas import CURRENT
from regraft.service.answerer import Answerer
from regraft.service.library import Library, Loaded
from regraft.service.pinning import profile_name

_STALE = "the store cannot be used, so this answer comes from the last version known to be current"

log = logging.getLogger(__name__)


class Serving:
    """Each request asks the store, so a change shows at once on every server."""

    def __init__(self, library: Library) -> None:
        self._library, self._store = library, library.storage.store
        self._last: dict[str, Loaded] = {}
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

    def resolve(self, name: str, asked: int | str, domain: str | None = None) -> Answerer:
        answerer = self._answerer(name, asked)
        if domain is None:
            return answerer
        return replace(answerer, pinned=profile_name(self._store, name, answerer.version, domain))

    def _answerer(self, name: str, asked: int | str) -> Answerer:
        last = self._last.get(name)
        if last is None or asked not in (CURRENT, last.number):
            return Answerer(self._load(name, asked))
        if self.store_is_up and name not in self._faults:
            try:
                return Answerer(self._load(name, asked))
            except UnavailableError as fault:
                self._note(name, fault)
        return Answerer(last, (_STALE,))

    def _load(self, name: str, asked: int | str) -> Loaded:
        try:
            state = self._store.read(name)
        except NotFoundError:
            self._last.pop(name, None)
            self._faults.pop(name, None)
            raise
        version = state.version(asked)
        loaded = self._last.get(name)  # there may be more models than the library keeps
        if loaded is None or loaded.weights_blob != version.weights_blob:
            loaded = self._library.loaded(version)
        if asked == CURRENT:
            self._last[name] = loaded
            self._faults.pop(name, None)
        return loaded

    def _note(self, name: str, fault: RegraftError) -> None:
        if name not in self._faults:
            log.error("the current version cannot be loaded: %s", fault, extra={"model": name})
        self._faults[name] = str(fault)
