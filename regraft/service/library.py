"""Sources and versions on their way to and from blobs.

Blobs never change, so what was loaded from them can be cached with no invalidation.
"""

from functools import lru_cache

import numpy as np
import torch

from regraft.adaptation.state import Source, Version
from regraft.diagnostics.reading import Reading
from regraft.graphs.graph import Graph
from regraft.memory.pool import Pool
from regraft.memory.sketch import Sketch
from regraft.models.classifier import Classifier
from regraft.service.blobs import Blobs
from regraft.service.stores.records import ModelRecord, VersionRecord
from regraft.training.bundle import Bundle
from regraft.training.encoding import decode_version, encode_version

_CACHED = 32


class Library:
    def __init__(self, blobs: Blobs, device: torch.device) -> None:
        self.blobs, self.device = blobs, device
        self._source = lru_cache(_CACHED)(self._load_source)
        self._classifier = lru_cache(2 * _CACHED)(self._load_classifier)

    def source(self, model: ModelRecord) -> Source:
        return self._source(model.bundle_blob)

    def classifier(self, model: ModelRecord, version: VersionRecord) -> Classifier:
        return self._classifier(model.bundle_blob, version.weights_blob)

    def read(
        self, model: ModelRecord, version: VersionRecord, graph: Graph
    ) -> tuple[Reading, np.ndarray]:
        """The fitted model's reading of a graph, and that version's log-probabilities on it."""
        fitted, asked = self._classifier(model.bundle_blob, None), self.classifier(model, version)
        scaled = asked.scale(asked.architecture.conform(graph))
        return Reading.of(self.source(model).calibration, fitted, scaled), asked.answer(scaled)

    def version(self, record: VersionRecord) -> Version:
        return decode_version(self.blobs.get(record.weights_blob), self.pool(record.memory_blobs))

    def pool(self, keys: list[str]) -> Pool:
        return tuple(Sketch.from_bytes(self.blobs.get(key)) for key in keys)

    def save_version(self, model_id: str, version: Version) -> tuple[str, list[str]]:
        """The keys of its weights and its memories. Versions share the memories that they can."""
        weights = self.blobs.put(model_id, encode_version(version))
        return weights, self.save_pool(model_id, version.memory)

    def save_pool(self, model_id: str, pool: Pool) -> list[str]:
        return [self.blobs.put(model_id, sketch.to_bytes()) for sketch in pool]

    def _load_source(self, bundle_blob: str) -> Source:
        return Bundle.from_bytes(self.blobs.get(bundle_blob)).source

    def _load_classifier(self, bundle_blob: str, weights_blob: str | None) -> Classifier:
        source = self._source(bundle_blob)
        if weights_blob is None:
            return source.fitted(self.device)
        return source.classifier(decode_version(self.blobs.get(weights_blob), ()), self.device)
