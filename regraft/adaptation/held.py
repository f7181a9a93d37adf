"""A domain that a stream keeps for its late labels."""

from dataclasses import dataclass, field

import numpy as np

from regraft.adaptation.teaching import Arrival
from regraft.diagnostics.scores import score
from regraft.graphs.graph import NO_LABEL
from regraft.memory.labelled import Labels
from regraft.schemas import Measured, Metric, Sampling, Settings


@dataclass(eq=False)
class Held:
    arrival: Arrival
    answered: np.ndarray  # [N, C] log-probabilities at the end of its first turn
    parent: int  # the version that it arrived at
    version: int  # and the one that ended that turn
    settings: Settings
    labels: Labels
    correction: str | None  # whose it ended its turn with
    is_labelled: bool = False  # at any time, so also if all have been withdrawn
    taught: list[tuple[Labels, list[int]]] = field(default_factory=list)  # and to which versions

    @property
    def values(self) -> int:
        graph = self.arrival.graph
        return graph.x.size + 4 * graph.num_edges + self.arrival.record.size + self.answered.size

    def measured(self, metric: Metric, sampling: Sampling) -> Measured | None:
        """Of its first turn, to which its labels gave nothing."""
        is_sampled = self.labels.given & (self.labels.selected == (sampling == "selected"))
        if not is_sampled.any():
            return None
        labels = np.where(is_sampled, self.labels.classes, NO_LABEL)
        return Measured(
            metric=metric,
            before=score(metric, self.arrival.served, labels),
            after=score(metric, self.answered, labels),
            labels=int(is_sampled.sum()),
            parent=self.parent,
            version=self.version,
        )

    def note_learner(self, version: int, digest: str) -> None:
        """A method other than `auto` passes on what its parent learnt, which may be out of date."""
        if digest == self.labels.digest and not (self.taught and self.taught[-1][0] is self.labels):
            self.taught.append((self.labels, []))
        if self.taught:
            self.taught[-1][1].append(version)

    def learners_of_withdrawn(self, old: Labels) -> list[int]:
        """The versions that learnt from a label among ``old`` which has since changed or gone."""
        new = self.labels
        is_withdrawn = old.given & ((old.classes != new.classes) | (old.selected != new.selected))
        return [
            version
            for labels, versions in self.taught
            if (is_withdrawn & (labels.classes == old.classes)).any()
            for version in versions
        ]
