"""The labelled memory: a bounded sample of each of the latest domains that have late labels."""

import hashlib
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from regraft.graphs.classes import read_labels
from regraft.graphs.formats import from_archive, to_npz
from regraft.graphs.formats.archives import ArrayArchive
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.graphs.sampling import bounded_subgraph, nearest_first
from regraft.models.classifier import Classifier
from regraft.models.learners import is_wide, table_rows
from regraft.schemas import LateLabels

MOST_LABELLED_DOMAINS = 16
_MOST_ITEMS = 8192
_MOST_VALUES = 2**19
_FEWEST_ITEMS = 64
_MOST_EDGES = 65_536
_LEAST_LOG_P = -100.0  # a wrapped module's have no bound


@dataclass(frozen=True, eq=False)
class Labels:
    classes: np.ndarray  # [N], NO_LABEL where there is none
    selected: np.ndarray  # [N], true where the item was not drawn at random

    @classmethod
    def none(cls, items: int) -> Self:
        return cls(np.full(items, NO_LABEL, np.int16), np.zeros(items, dtype=bool))

    def merged(self, late: LateLabels, graph: Graph, names: list[str]) -> Self:
        rows, values = read_labels(late, graph, names)
        classes, selected = self.classes.copy(), self.selected.copy()
        classes[rows], selected[rows] = values, late.sampling == "selected"
        return type(self)(classes, selected)

    @property
    def given(self) -> np.ndarray:
        return self.classes != NO_LABEL

    @property
    def random(self) -> np.ndarray:
        """``[N]`` classes that are evidence, and NO_LABEL elsewhere."""
        return np.where(self.selected, NO_LABEL, self.classes).astype(np.int64)

    @property
    def digest(self) -> str:
        state = np.array([self.classes, self.selected & self.given], dtype=np.int16)
        return hashlib.sha256(state.tobytes()).hexdigest()[:32]


@dataclass(frozen=True, eq=False)
class LabelledSample:
    """Of one domain, as the learners read it."""

    name: str
    digest: str  # of all the domain's labels, so that a change is noticed
    graph: Graph  # for wide learners a part of the domain, and for others their rows, unlinked
    units: np.ndarray  # [2, F] means and variances: the domain's own, or the source's
    classes: np.ndarray  # [n] int64
    selected: np.ndarray  # [n]
    # What it got on arrival, before any of its labels had come.
    served: np.ndarray  # [n, C] log-probabilities
    record: np.ndarray  # [K, n, C] opinions of the experts that there then were

    @property
    def labels(self) -> Labels:
        return Labels(self.classes, self.selected)

    def to_bytes(self) -> bytes:
        arrays = {f"sample_{name}": np.atleast_1d(getattr(self, name)) for name in _BESIDE_GRAPH}
        return to_npz(self.graph, **arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls.from_archive(ArrayArchive(data))

    @classmethod
    def from_archive(cls, archive: ArrayArchive) -> Self:
        arrays = {name: archive.read(f"sample_{name}") for name in _BESIDE_GRAPH}
        name, digest = (str(arrays.pop(key).item()) for key in ("name", "digest"))
        return cls(name, digest, from_archive(archive, labels=False), **arrays)


_BESIDE_GRAPH = tuple(field.name for field in fields(LabelledSample) if field.name != "graph")
LabelledMemory = tuple[LabelledSample, ...]  # the latest domain's comes last


def take_sample(
    name: str,
    fitted: Classifier,
    seen: Graph,
    units: np.ndarray,
    labels: Labels,
    served: np.ndarray,
    record: np.ndarray,
) -> LabelledSample:
    """``seen`` has the features that the learners get for this domain."""
    rng = np.random.default_rng(0)
    labelled = rng.permutation(np.flatnonzero(labels.given))
    answers = (1 + len(record)) * served.shape[1]
    if is_wide(fitted.architecture):
        room = _room(max(seen.x.size / seen.num_nodes, answers))
        # A third of the room, so that their neighbours fit in too.
        items = np.sort(nearest_first(seen, labelled[: room // 3], rng)[:room])
        graph = replace(bounded_subgraph(seen, items, _MOST_EDGES, rng), feature_names=None)
    else:
        rows = learners_rows(fitted, seen)
        graph = rows.subgraph(items := labelled[: _room(max(rows.num_features, answers))])
    return LabelledSample(
        name,
        labels.digest,
        graph.without_labels(),
        units,
        labels.classes[items].astype(np.int64),
        labels.selected[items],
        served[items].clip(min=_LEAST_LOG_P).astype(np.float32),
        record[:, items].astype(np.float16),
    )


def learners_rows(fitted: Classifier, seen: Graph) -> Graph:
    """One unlinked node for each item, as table learners read it."""
    rows = table_rows(fitted.tensors(seen), fitted.network).cpu().numpy()
    return Graph(rows, np.zeros((2, 0), dtype=np.int64))


def _room(values_per_item: float) -> int:
    return int(np.clip(_MOST_VALUES / max(values_per_item, 1), _FEWEST_ITEMS, _MOST_ITEMS))
