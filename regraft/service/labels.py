"""A domain's late labels as they are stored, and the answers that they are scored against."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from regraft.graphs.formats.archives import ArrayArchive, write_arrays
from regraft.graphs.graph import NO_LABEL
from regraft.limits import limited
from regraft.memory.labelled import Labels
from regraft.models.ensemble import UNTAUGHT, as_opinions
from regraft.schemas import Domain, Measured, Metric, Run
from regraft.service.store.state import ModelState
from regraft.tasks.metrics import score


@dataclass(frozen=True, eq=False)
class Answers:
    """What was served for a domain on its arrival, and at the end of its first run."""

    log_p_before: np.ndarray  # [N, C]
    log_p_after: np.ndarray
    record: np.ndarray | None = None  # [K, N, C] opinions on arrival; store format 2 kept none

    @property
    def opinions(self) -> np.ndarray:
        if self.record is not None:
            return self.record
        return np.stack([as_opinions(torch.tensor(self.log_p_before)).numpy()] * len(UNTAUGHT))

    def measure(self, metric: Metric, labels: np.ndarray, first: Run) -> Measured | None:
        if (labels == NO_LABEL).all():
            return None
        return Measured(
            metric=metric,
            before=score(metric, self.log_p_before, labels),
            after=score(metric, self.log_p_after, labels),
            labels=int((labels != NO_LABEL).sum()),
            parent=first.parent,
            version=first.version,
        )

    def to_bytes(self) -> bytes:
        return write_arrays({k: array for k, array in vars(self).items() if array is not None})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(**_arrays(data))


def stored_labels(state: ModelState, domain: Domain) -> Labels:
    data = state.labels(domain.name)
    return Labels(**_arrays(data)) if data else Labels.none(domain.graphs or domain.nodes)


def encode_labels(labels: Labels) -> bytes:
    return write_arrays({"classes": labels.classes, "selected": labels.selected})


def withdraws(old: Labels, new: Labels) -> bool:
    """Whether a label that was there has changed or gone."""
    return bool(((old.classes != new.classes) | (old.selected != new.selected))[old.given].any())


def _arrays(data: bytes) -> dict[str, np.ndarray]:
    with limited():
        archive = ArrayArchive(data)
        return {name: archive.read(name) for name in archive.names}
