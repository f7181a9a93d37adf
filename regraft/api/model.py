"""A model in the caller's own process."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from regraft.adaptation.backtest import Backtest, backtest, scoring_labels
from regraft.adaptation.methods import find_method, name_of
from regraft.adaptation.methods.custom import MethodFunction
from regraft.adaptation.stream import Stream
from regraft.diagnostics.reading import Reading
from regraft.diagnostics.scores import TILTS
from regraft.diagnostics.shift import measure_shift
from regraft.errors import InvalidInputError, check_choice
from regraft.files import write_atomically
from regraft.graphs.graph import Graph
from regraft.graphs.objects import GraphLike, as_graph, graph_name
from regraft.graphs.predictions import Predictions
from regraft.models.wrapped.allowed import is_importable
from regraft.models.wrapped.network import module_weights
from regraft.schemas import Metric, ShiftReport, StepReport, settings_of
from regraft.training.bundle import Bundle

Gate = Literal["on", "off"]
ClassMix = str | Sequence[float] | Mapping[Any, float]


class Model:
    """Made by ``fit``, ``wrap`` or ``load``. Only ``adapt`` changes it."""

    def __init__(self, bundle: Bundle, device: torch.device) -> None:
        self._source, self._device, self._number = bundle.source, device, 0
        self._stream = Stream(bundle.source, bundle.version, device)
        self._classifier = bundle.source.classifier(bundle.version, device)

    def __repr__(self) -> str:
        shape = self._source.architecture
        network = shape.module.builder if shape.module else shape.backbone
        sizes = f"{shape.features} features, {len(shape.classes)} classes"
        return f"<regraft.Model: {network}, {sizes}, version {self.version}>"

    @property
    def classes(self) -> tuple[str, ...]:
        return self._source.architecture.classes

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return self._source.architecture.feature_names

    @property
    def version(self) -> int:
        """How often it has adapted since it was made or loaded."""
        return self._number

    def predict(self, graph: GraphLike, *, edge_mask: bool = False) -> Predictions:
        shape, classifier = self._source.architecture, self._classifier
        given = as_graph(graph, labels=False, vocabulary=shape.vocabulary)
        log_p = classifier.answer(scaled := classifier.scale(shape.conform(given)))
        return Predictions(
            version=self.version,
            classes=self.classes,
            labels=log_p.argmax(axis=1),
            probabilities=np.exp(log_p),
            ids=scaled.ids,
            warnings=scaled.warnings,
            edge_mask=classifier.edge_mask(scaled, given.edge_index, classifier.profile_for(scaled))
            if edge_mask
            else None,
        )

    def shift(self, graph: GraphLike) -> ShiftReport:
        """How far the graph is from the source, and the estimated accuracy on it."""
        scaled = self._classifier.scale(self._read(graph))
        reading = Reading.of(self._source.calibration, self._source.fitted(self._device), scaled)
        return measure_shift(reading, self._classifier.answer(scaled), self._source.reference)

    def adapt(
        self,
        graph: GraphLike,
        *,
        method: str | MethodFunction = "auto",
        gate: Gate = "on",
        class_mix: ClassMix = "unknown",
        seed: int = 0,
    ) -> StepReport:
        """Take the next version if one passes the gate, and say why. No label is read."""
        settings = settings_of(name_of(method), gate, class_mix, seed, lambda: self.classes)
        outcome = self._stream.advance(self._read(graph), settings)
        if outcome.version is not None:
            self._classifier = self._source.classifier(outcome.version, self._device)
            self._number += 1
        return outcome.report

    def evaluate(
        self,
        *graphs: GraphLike,
        names: Sequence[str] | None = None,
        method: str | MethodFunction = "auto",
        gate: Gate = "on",
        class_mix: ClassMix = "unknown",
        metric: Metric | None = None,
        seeds: int = 1,
    ) -> Backtest:
        """Would adapting to these graphs, in order, have helped? Their labels only score it."""
        metric = metric or self._source.metric
        check_choice("metric", metric, TILTS)
        if not graphs:
            raise InvalidInputError("give at least one graph")
        if not isinstance(seeds, int | np.integer) or seeds < 1:
            raise InvalidInputError("seeds: expected how many to run, from 1")
        names = [names] if isinstance(names, str) else names
        if names is not None and len(names) != len(graphs):
            raise InvalidInputError(f"names: there are {len(names)} for {len(graphs)} graphs")
        runs = [
            settings_of(name_of(method), gate, class_mix, seed, lambda: self.classes)
            for seed in range(seeds)
        ]
        find_method(runs[0].method, self._source)
        domains = []
        for at, given in enumerate(graphs):
            usual = graph_name(given) if isinstance(given, str | os.PathLike) else f"graph {at + 1}"
            domains.append(
                (usual if names is None else str(names[at]), self._read(given, labels=True))
            )
            try:
                scoring_labels(domains[-1][1], len(self.classes), metric)
            except InvalidInputError as fault:
                raise type(fault)(f"{domains[-1][0]}: {fault}") from None
        return backtest(self._source, self._stream.version, domains, runs, metric, self._device)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the current version as a bundle, whole or not at all."""
        module = self._source.architecture.module
        if module and not is_importable(module.builder):
            warnings.warn(
                f"no server can import {module.builder}; to serve this model, move that to a file "
                "of its own and wrap it again",
                stacklevel=2,
            )
        write_atomically(Path(path), self.to_bytes())

    def to_bytes(self) -> bytes:
        return Bundle(self._source, self._stream.version).to_bytes()

    def state_dict(self) -> dict[str, Tensor]:
        """The current weights of a wrapped module, for its ``load_state_dict``."""
        if self._source.architecture.module is None:
            raise InvalidInputError("only a wrapped model has a module to take its weights")
        if self._stream.version.corrections:
            warnings.warn(
                "this version also corrects the features and scores of some domains, which weights "
                "cannot hold. On those, the module alone answers differently from `predict`",
                stacklevel=2,
            )
        return module_weights(self._stream.version.weights)

    def _read(self, graph: GraphLike, labels: bool = False) -> Graph:
        shape = self._source.architecture
        return shape.conform(as_graph(graph, labels=labels, vocabulary=shape.vocabulary))
