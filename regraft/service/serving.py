"""Answering from the right version, and from the last known one while the store is down."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regraft.diagnostics.shift import measure_shift
from regraft.errors import NotFoundError, RegraftError, UnavailableError
from regraft.graphs.conform import match_columns
from regraft.graphs.graph import Graph, disjoint_union
from regraft.limits import claim_memory
from regraft.models.footprint import working_bytes
from regraft.schemas import CURRENT, ShiftReport
from regraft.service.library import Library, Loaded

_STALE = "the store cannot be used, so this answer comes from the last version known to be current"

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Answer:
    version: int
    classes: list[str]
    log_p: np.ndarray
    warnings: list[str]


class Serving:
    """Each request asks the store, so a change shows at once on every server."""

    def __init__(self, library: Library) -> None:
        self._library, self._store = library, library.storage.store
        self._last: dict[str, Loaded] = {}
        # By model. Until `refresh` clears one, requests do not wait for the store to fail again.
        self._faults: dict[str, str] = {}
        self.store_is_up = True

    def predict(self, name: str, graph: Graph, asked: int | str) -> Answer:
        version, warnings = self._resolve(name, asked)
        _claim_memory(version, graph, shift=False)
        architecture = version.source.architecture
        log_p = version.classifier.log_probabilities(architecture.conform(graph))
        classes = list(architecture.classes)
        return Answer(version.number, classes, log_p, [*graph.warnings, *warnings])

    def predict_together(
        self, name: str, graphs: Sequence[Graph], asked: int | str
    ) -> list[Answer]:
        """As ``predict`` for each, in one pass. One bad graph fails them all."""
        version, warnings = self._resolve(name, asked)
        shape = version.source.architecture
        union = disjoint_union(
            [match_columns(g, shape.features, shape.feature_names) for g in graphs]
        )
        _claim_memory(version, union, shift=False)
        sizes, classes = np.array([graph.num_nodes for graph in graphs]), list(shape.classes)
        log_p = version.classifier.answer_each(version.scale(union), sizes)
        return [
            Answer(version.number, classes, part, [*graph.warnings, *warnings])
            for graph, part in zip(graphs, np.split(log_p, sizes.cumsum()[:-1]), strict=True)
        ]

    def shift(self, name: str, graph: Graph, asked: int | str) -> ShiftReport:
        version, warnings = self._resolve(name, asked)
        _claim_memory(version, graph, shift=True)
        report = measure_shift(*version.read(version.scale(graph)))
        return report.model_copy(update={"warnings": [*report.warnings, *warnings]})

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

    def _resolve(self, name: str, asked: int | str) -> tuple[Loaded, list[str]]:
        last = self._last.get(name)
        if last is None or asked not in (CURRENT, last.number):
            return self._load(name, asked), []
        if self.store_is_up and name not in self._faults:
            try:
                return self._load(name, asked), []
            except UnavailableError as fault:
                self._note(name, fault)
        return last, [_STALE]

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


def _claim_memory(version: Loaded, graph: Graph, shift: bool) -> None:
    source, calibration = version.source, version.source.calibration
    filled = [correction.repair.centre for correction in version.classifier.corrections]
    filled += [calibration.feature_means.full, calibration.ranges.deviations] if shift else []
    shape = (source.architecture, source.scaling)
    claim_memory(working_bytes(*shape, graph, shift=shift, also_filled=filled))
