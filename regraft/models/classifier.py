"""A network together with the scaling that its input needs, and its domains' corrections."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy.special import log_softmax

from regraft.errors import NumericalError
from regraft.graphs.graph import Graph
from regraft.models.architecture import Architecture
from regraft.models.corrections import Chooser, Correction, Corrections
from regraft.models.network import Network
from regraft.models.rescoring import Rescoring
from regraft.models.scaling import FeatureScaling
from regraft.models.signatures import Landmarks, Signature, Whole
from regraft.models.tensors import GraphTensors, on_device

_AS_SENT = "as sent"
_EDGES_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False)
class Classifier:
    """Its methods take graphs that ``Architecture.conform`` has returned."""

    architecture: Architecture
    scaling: FeatureScaling
    network: Network
    landmarks: Landmarks
    corrections: Corrections = ()

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def scale(self, graph: Graph) -> Graph:
        scaled = self.scaling.scaled(graph)
        if self.architecture.module:
            # Undoing the scaling would round, and a module's own answers must come out exactly.
            scaled.of_features.get(_AS_SENT, lambda: graph.x)
        return scaled

    def tensors(self, scaled: Graph) -> GraphTensors:
        return GraphTensors.of(scaled, self.architecture.directed, self.device)

    def prepare(self, graph: Graph) -> GraphTensors:
        return self.tensors(self.scale(graph))

    def log_probabilities(self, graph: Graph) -> np.ndarray:
        """``[N, C]`` float32, as they are served."""
        return self.answer(self.scale(graph))

    def answer(self, scaled: Graph, part_of: Whole | None = None) -> np.ndarray:
        """A part gets the correction of its whole, which its own statistics might miss."""
        if part_of is None:
            return self.corrected(scaled, self.correction_for(scaled))
        return self.corrected(scaled, self._chooser.nearest(part_of.signature, part_of.nodes))

    def correction_for(self, scaled: Graph) -> Correction | None:
        if not self.corrections:
            return None
        return self._chooser.nearest(self.landmarks.sign(scaled), scaled.num_nodes)

    def edge_mask(self, scaled: Graph, edge_index: np.ndarray) -> np.ndarray:
        """``[E]``, from 0 to 1: how far each of these edges took part in the answer."""
        correction = self.correction_for(scaled)
        seen = correction.repair.scaled(scaled) if correction else scaled
        runs = torch.tensor(edge_index, device=self.device).split(_EDGES_AT_ONCE, dim=1)
        with torch.no_grad():
            logits = self.network.eval().edge_logits(self.tensors(seen))
            return torch.cat([logits(*ends) for ends in runs]).sigmoid().cpu().numpy()

    def answer_each(self, scaled: Graph, sizes: np.ndarray) -> np.ndarray:
        """Of graphs with these sizes that lie side by side. Each gets its own correction."""
        if not self.corrections:
            return self.uncorrected(scaled)
        signatures = Signature.of_parts(scaled, self.landmarks.directions, sizes)
        chosen = list(map(self._chooser.nearest, signatures, sizes.tolist()))
        log_p = np.empty((scaled.num_nodes, len(self.architecture.classes)), dtype=np.float32)
        for correction in set(chosen):
            rows = np.flatnonzero(np.repeat([one is correction for one in chosen], sizes))
            alike = scaled if len(rows) == scaled.num_nodes else scaled.subgraph(rows)
            log_p[rows] = self.corrected(alike, correction)
        return log_p

    @cached_property
    def _chooser(self) -> Chooser:
        return Chooser(self.corrections, self.landmarks)

    def corrected(self, scaled: Graph, correction: Correction | None) -> np.ndarray:
        if correction is None:
            return self.uncorrected(scaled)
        repaired = correction.repair.scaled(scaled)
        scores = self.rescored(repaired, correction.edge_trust, correction.rescoring)
        return log_softmax(scores, axis=1).astype(np.float32)

    def rescored(self, repaired: Graph, edge_trust: float, rescoring: Rescoring) -> np.ndarray:
        views = ((edge_trust, repaired), (1 - edge_trust, repaired.without_edges()))
        scores = [w * rescoring.apply(self.uncorrected(view), view) for w, view in views if w]
        return np.sum(scores, axis=0)

    def uncorrected(self, scaled: Graph) -> np.ndarray:
        """The network's own log-probabilities."""
        tensors = self.tensors(scaled)
        if (as_sent := scaled.of_features.get(_AS_SENT, lambda: None)) is not None:
            tensors = replace(tensors, as_sent=on_device(as_sent, self.device))
        log_p = self.network.log_probabilities(tensors).cpu().numpy()
        if not np.isfinite(log_p).all():
            raise NumericalError("the model's scores overflow on this graph")
        return log_p
