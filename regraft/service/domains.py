"""Domains: taking them in, taking their late labels, and describing them."""

from contextlib import suppress
from functools import partial

from regraft.adaptation.known_mix import known_mix
from regraft.adaptation.methods import find_method
from regraft.errors import NotFoundError
from regraft.graphs.formats import from_npz, to_npz
from regraft.graphs.graph import Graph
from regraft.schemas import Domain, LateLabels, Page, PageRequest, Settings, check_name, metric_name
from regraft.service.labels import Answers, Labels
from regraft.service.library import Library
from regraft.service.paging import paged
from regraft.service.stores.base import Store
from regraft.service.stores.records import DomainRecord, ModelRecord, now
from regraft.service.stores.rules import needs_queueing


class Domains:
    def __init__(self, store: Store, library: Library) -> None:
        self._store, self._library, self._blobs = store, library, library.blobs

    def submit(
        self, model_name: str, name: str, graph: Graph, settings: Settings
    ) -> tuple[Domain, bool]:
        """Returns the domain, durably stored, and whether it was new work."""
        model = self._store.model(model_name)
        check_name("domain", name)
        source = self._library.source(model)
        find_method(settings.method, source)
        known_mix(settings.class_mix, source)
        graph = source.architecture.conform(graph.without_labels())
        view = Domain(
            name=name,
            method=settings.method,
            settings=settings,
            graph_hash=graph.digest(),
            nodes=graph.num_nodes,
            edges=graph.num_edges,
            created_at=now(),
            warnings=list(graph.warnings),
        )
        # A conflict is found before the graph is written, so that a refusal leaves nothing behind.
        with suppress(NotFoundError):
            stored = self._store.domain(model, name)
            if not needs_queueing(stored.view, view):
                return self._view(model, stored), False
        record = DomainRecord(view=view, graph_blob=self._blobs.put(model.id, to_npz(graph)))
        try:
            stored, queued = self._store.queue_domain(model, record)
        except NotFoundError:  # the model was removed meanwhile
            self._blobs.remove_model(model.id)
            raise
        return self._view(model, stored), queued

    def describe(self, model_name: str, name: str) -> Domain:
        model = self._store.model(model_name)
        return self._view(model, self._store.domain(model, name))

    def page(self, model_name: str, request: PageRequest) -> Page[Domain]:
        model = self._store.model(model_name)
        return paged(
            request,
            partial(self._store.domains, model),
            partial(self._view, model),
            lambda view: view.name,
        )

    def add_labels(self, model_name: str, name: str, late: LateLabels) -> Domain:
        model = self._store.model(model_name)
        node_ids = from_npz(self._blobs.get(self._store.domain(model, name).graph_blob)).ids
        while True:  # again only when another caller's labels landed in between
            domain = self._store.domain(model, name)
            labels = Labels.stored(self._store, model, domain.view)
            merged = labels.merged(late, node_ids, len(model.view.classes))
            if self._store.swap_labels(model, name, domain.labels_revision, merged.to_bytes()):
                return self._view(model, self._store.domain(model, name))

    def _view(self, model: ModelRecord, record: DomainRecord) -> Domain:
        """Scored on reading, since labels may come before the domain has ended or after."""
        if record.answers_blob is None or not record.labels_revision:
            return record.view
        answers = Answers.from_bytes(self._blobs.get(record.answers_blob))
        labels = Labels.stored(self._store, model, record.view)
        scores = {
            "measured": labels.measure(model.view.metric, answers, "random"),
            "measured_selected": labels.measure(model.view.metric, answers, "selected"),
        }
        warnings = record.view.warnings + [
            f"{field} has no scores: {metric_name(measured.metric)} needs labels of two classes"
            for field, measured in scores.items()
            if measured and measured.after is None
        ]
        return record.view.model_copy(update={**scores, "warnings": warnings})
