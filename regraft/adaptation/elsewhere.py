"""What a candidate would do away from the new domain: on the source, and on earlier domains."""

from statistics import fmean

from regraft.adaptation.state import Source
from regraft.diagnostics.beliefs import Reading
from regraft.diagnostics.scores import accuracy, change
from regraft.memory.pool import Pool
from regraft.models.backbones.base import Backbone
from regraft.models.classifier import Classifier, finite_log_probabilities


class Elsewhere:
    """Changes in accuracy are against the current version."""

    def __init__(self, source: Source, current: Classifier, probes: Pool) -> None:
        fitted = source.architecture.network(source.fitted_weights, current.device)
        self._probes = []
        for probe in probes:
            graph = current.tensors(probe.graph)
            fitted_log_p, log_p = (
                finite_log_probabilities(n, graph) for n in (fitted, current.network)
            )
            self._probes.append(
                (graph, Reading.of(source.calibration, probe.graph, fitted_log_p), log_p)
            )
        sample = source.sample
        self._sample = (current.prepare(sample.graph), sample.held_out_labels) if sample else None
        self._source_accuracy = self._score_source(current.network)

    def past_change(self, network: Backbone) -> float | None:
        changes = [
            float(reading.changes(log_p, finite_log_probabilities(network, graph)).mean())
            for graph, reading, log_p in self._probes
        ]
        return fmean(changes) if changes else None

    def source_change(self, network: Backbone) -> float | None:
        return change(self._source_accuracy, self._score_source(network))

    def _score_source(self, network: Backbone) -> float | None:
        if self._sample is None:
            return None
        graph, labels = self._sample
        return accuracy(finite_log_probabilities(network, graph).argmax(axis=1), labels)
