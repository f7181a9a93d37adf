"""Finding the version that a request asks for, or the last known one while the store is down."""

import logging
from dataclasses import replace
from functools import partial

from regraft.errors import NotFoundError, RegraftError, UnavailableError, quoted
from regraft.graphs.graph import Graph
from regraft.limits import claim_memory
from regraft.schemas import CURRENT, SOURCE
from regraft.service.artifacts import Artifacts, LoadedVersion
from regraft.service.inference.predictor import Predictor
from regraft.service.store.queueing import require_graph
from regraft.service.store.records import VersionRecord
from regraft.service.store.state import ModelState
from regraft.service.store.store import Store
from regraft.service.track_records import TrackRecords
from regraft.uncertainty.postprocessing import USUAL, Outputs, Postprocessor

_STALE = "the store cannot be used, so this answer comes from the last version known to be current"
_COPIES_OF_A_STORED_GRAPH = 4  # its blob, its arrays, and what checking them makes

log = logging.getLogger(__name__)


class Resolver:
    """Each request asks the store, so a change shows at once on every server."""

    def __init__(self, artifacts: Artifacts, records: TrackRecords | None = None) -> None:
        self._records = records or TrackRecords(artifacts)
        self._artifacts, self._store = artifacts, artifacts.storage.store
        self._last: dict[str, Predictor] = {}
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
                # With its track record, which could not be read once the store was down.
                _ = self._load(name, CURRENT).postprocessor.record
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

    def resolve(
        self, name: str, asked: int | str, domain: str | None = None, outputs: Outputs = USUAL
    ) -> Predictor:
        predictor = self._predictor(name, asked)
        if outputs != USUAL:
            predictor = replace(predictor, outputs=outputs).prepared()
        if domain is None:
            return predictor
        return replace(
            predictor, pinned=_profile_name(self._store, name, predictor.version, domain)
        )

    def stored_graph(self, model: str, name: str, refusal: str) -> Graph:
        """A domain's. ``refusal`` says what cannot be done once it has been removed."""
        blob = require_graph(domain := self._store.read(model).domain(name), refusal)
        claim_memory(_COPIES_OF_A_STORED_GRAPH * domain.graph_bytes)
        return self._artifacts.graph(blob)

    def _predictor(self, name: str, asked: int | str) -> Predictor:
        last = self._last.get(name)
        if last is None or asked not in (CURRENT, last.version.number):
            return self._load(name, asked)
        if self.store_is_up and name not in self._faults:
            try:
                return self._load(name, asked)
            except UnavailableError as fault:
                self._note(name, fault)
        known = partial(self._records.last_known, last.as_of[0])
        postprocessor = replace(last.postprocessor, find_record=known)
        return replace(last, warnings=(_STALE,), postprocessor=postprocessor).prepared()

    def _load(self, name: str, asked: int | str) -> Predictor:
        try:
            state = self._store.read(name)
        except NotFoundError:
            self._last.pop(name, None)
            self._faults.pop(name, None)
            raise
        version = state.version(asked)
        # Labels, settings and kept domains all change how a version answers, and each is an event.
        predictor, key = self._last.get(name), (state.model.id, state.model.latest_event)
        if predictor is None or (predictor.as_of, predictor.version.number) != (
            key,
            version.version,
        ):
            predictor = replace(self._made(state, version), as_of=key).prepared()
        if asked == CURRENT:
            self._last[name] = predictor
            self._faults.pop(name, None)
        return predictor

    def _made(self, state: ModelState, version: VersionRecord) -> Predictor:
        last = self._last.get(state.name)  # there may be more models than are cached
        is_same = last and (last.version.number, last.version.weights_blob) == (
            version.version,
            version.weights_blob,
        )
        loaded = last.version if last and is_same else self._artifacts.loaded(version)
        postprocessor = Postprocessor(
            loaded.classifier.ensemble is not None,
            partial(self._artifacts.outlook, version),
            partial(self._records.of_version, state, version),
            state.model.view.decision,
        )
        return Predictor(loaded, postprocessor)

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
