"""Gathering the forgetting report from the graphs and answers in store."""

import threading
from collections.abc import Callable
from functools import partial

from cachetools import LRUCache

from regraft.diagnostics.forgetting import (
    Revisit,
    forgetting_report,
    revisit_domain,
    revisit_source,
)
from regraft.graphs.formats import from_npz
from regraft.schemas import SOURCE, ForgettingReport
from regraft.service.labels import Answers, Labels
from regraft.service.library import Library
from regraft.service.stores.base import Store
from regraft.service.stores.records import DomainRecord, ModelRecord, VersionRecord

_Key = tuple[str, str, int]  # the current weights, a graph's name, and its labels' revision


class Forgetting:
    def __init__(self, store: Store, library: Library) -> None:
        self._store, self._library = store, library
        # A revisit costs a prediction, and holds until the version or the labels change.
        self._revisits: LRUCache[_Key, Revisit] = LRUCache(16384)
        self._lock = threading.Lock()

    def report(self, model_name: str) -> ForgettingReport:
        model = self._store.model(model_name)
        versions = {record.version: record for record in self._store.versions(model)}
        ancestry = [versions[model.view.version]]
        while (parent := ancestry[-1].parent) is not None:
            ancestry.append(versions[parent])
        numbers = {record.version for record in ancestry}
        current, root = ancestry[0], ancestry[-1]
        domains = [d for d in self._store.domains(model) if d.view.version in numbers]
        # After a rollback, the order of arrival is no longer the order along the ancestry.
        domains.sort(key=lambda domain: domain.view.version or 0)
        weights = current.weights_blob
        revisits = [self._cached((weights, SOURCE, 0), partial(self._source, model, root, current))]
        for domain in domains:
            key = (weights, domain.view.name, domain.labels_revision)
            revisits.append(self._cached(key, partial(self._domain, model, domain, current)))
        return forgetting_report(current.version, model.view.metric, revisits)

    def _source(self, model: ModelRecord, root: VersionRecord, current: VersionRecord) -> Revisit:
        sample = self._library.source(model).sample
        if sample is None:
            return Revisit(SOURCE)
        then = now = self._library.classifier(model, root).log_probabilities(sample.graph)
        if current is not root:
            now = self._library.classifier(model, current).log_probabilities(sample.graph)
        return revisit_source(model.view.metric, sample.held_out_labels, then, now)

    def _cached(self, key: _Key, revisit: Callable[[], Revisit]) -> Revisit:
        with self._lock:
            if key not in self._revisits:
                self._revisits[key] = revisit()
            return self._revisits[key]

    def _domain(self, model: ModelRecord, domain: DomainRecord, current: VersionRecord) -> Revisit:
        assert domain.answers_blob is not None
        blobs = self._library.blobs
        graph = from_npz(blobs.get(domain.graph_blob))
        labels = Labels.stored(self._store, model, domain.view)
        then = Answers.from_bytes(blobs.get(domain.answers_blob)).log_p_after
        reading, now = self._library.read(model, current, graph)
        return revisit_domain(domain.view.name, reading, labels.sampled("random"), then, now)
