"""A small graph that stands for a past one, with the answers that it got then."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from regraft.corrections.signatures import Signature, Whole
from regraft.errors import InvalidGraphError
from regraft.graphs import checks
from regraft.graphs.formats import from_archive, to_npz
from regraft.graphs.formats.archives import ArrayArchive
from regraft.graphs.formats.npz import checking_bytes
from regraft.graphs.graph import Graph
from regraft.graphs.validation import MOST_CLASSES
from regraft.limits import claim_memory

_SIGNED = ("means", "squares", "edges")


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A memory, which is replayed, or a probe, which never is."""

    graph: Graph  # scaled features, simplified edges, no labels
    log_p: np.ndarray  # [K, C]
    arrival: int  # rises along a pool, from 0
    whole: Whole | None = None  # of a probe; early ones lack it

    def to_bytes(self) -> bytes:
        arrays = {"log_p": self.log_p, "arrival": np.array([self.arrival])}
        if self.whole:
            arrays |= {f"whole_{name}": getattr(self.whole.signature, name) for name in _SIGNED}
            arrays["whole_size"] = np.array([self.whole.nodes])
        return to_npz(self.graph, **arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Of a store's own blob."""
        snapshot = cls.from_archive(archive := ArrayArchive(data))
        if "whole_size" not in archive.names:
            return snapshot
        signature = Signature(*(archive.read(f"whole_{name}") for name in _SIGNED))
        return replace(snapshot, whole=Whole(signature, archive.read("whole_size").item()))

    @classmethod
    def from_archive(cls, archive: ArrayArchive) -> Self:
        graph = from_archive(archive, labels=False)
        answers, arrival = archive.header("log_p"), archive.header("arrival")
        if answers.shape[:-1] != (graph.num_items,) or answers.shape[1] > MOST_CLASSES:
            raise InvalidGraphError("log_p: expected one row per answer, and one column per class")
        if arrival.size != 1:
            raise InvalidGraphError("arrival: expected one number")
        claim_memory(checking_bytes("x", answers) + checking_bytes("y", arrival))
        log_p = checks.finite_floats("log_p", archive.read("log_p"))
        return cls(graph, log_p, checks.integers("arrival", archive.read("arrival")).item())
