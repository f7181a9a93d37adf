"""What a candidate would do away from the new domain: on the source, and on earlier domains."""

from collections.abc import Mapping
from functools import cache, partial
from statistics import fmean

import numpy as np

from regraft.adaptation.state import Source
from regraft.diagnostics.reading import Reading
from regraft.diagnostics.scores import change, change_error, score
from regraft.graphs.graph import Graph
from regraft.memory.pool import Pool
from regraft.memory.sketch import Sketch
from regraft.models.classifier import Classifier

# A loss on late labels is a veto when it is this large, and this many standard errors.
_LEAST_MEASURED_LOSS = 0.01
_SURE = 2.0


class Elsewhere:
    """Changes are by the model's metric, against the current version."""

    def __init__(
        self, source: Source, current: Classifier, probes: Pool, labelled: Mapping[str, Graph]
    ) -> None:
        self.fitted, self._source, self._labelled = current.fitted, source, labelled
        self.probes = probes
        self._read = cache(partial(Reading.of, source.calibration, self.fitted))
        self._current_answer = cache(current.answer)
        self._scale, self._whole = cache(current.scale), cache(current.whole)

    def past_change(self, candidate: Classifier) -> float | None:
        changes = [self._estimated_change(probe, candidate) for probe in self.probes]
        return fmean(changes) if changes else None

    def source_change(self, candidate: Classifier) -> float | None:
        if (sample := self._source.sample) is None:
            return None
        answers = self._answers(self._scale(sample.graph), candidate)
        return change(*(score(self._source.metric, a, sample.held_out_labels) for a in answers))

    def worst_measured_loss(
        self, candidate: Classifier, rng: np.random.Generator
    ) -> tuple[str, float] | tuple[None, None]:
        """The earlier domain whose late labels show the largest clear loss, and that change."""
        metric, losses = self._source.metric, {}
        for name, graph in self._labelled.items():
            assert graph.y is not None
            old, new = self._answers(self._scale(graph), candidate)
            moved = change(score(metric, old, graph.y), score(metric, new, graph.y)) or 0
            if -moved > _LEAST_MEASURED_LOSS and (
                -moved > _SURE * change_error(metric, old, new, graph.y, rng)
            ):
                losses[name] = moved
        return min(losses.items(), key=lambda loss: loss[1]) if losses else (None, None)

    def _estimated_change(self, probe: Sketch, candidate: Classifier) -> float:
        old, new = (
            answer(probe.graph, probe.whole) for answer in (self._current_answer, candidate.answer)
        )
        return 0.0 if np.array_equal(old, new) else self._read(probe.graph).change(old, new)

    def _answers(self, scaled: Graph, candidate: Classifier) -> tuple[np.ndarray, np.ndarray]:
        whole = self._whole(scaled)
        return self._current_answer(scaled, whole), candidate.answer(scaled, whole)
