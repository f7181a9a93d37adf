"""A network together with the scaling that its input needs, and its domains' corrections."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import log_softmax

from regraft.errors import NumericalError
from regraft.graphs.graph import Graph
from regraft.models.architecture import Architecture
from regraft.models.backbones.base import Backbone
from regraft.models.corrections import Correction, Corrections, nearest
from regraft.models.rescoring import Rescoring
from regraft.models.scaling import FeatureScaling
from regraft.models.signatures import Landmarks
from regraft.models.tensors import GraphTensors


@dataclass(frozen=True, eq=False)
class Classifier:
    """Its methods take graphs that ``Architecture.conform`` has returned."""

    architecture: Architecture
    scaling: FeatureScaling
    network: Backbone
    landmarks: Landmarks
    corrections: Corrections = ()

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def scale(self, graph: Graph) -> Graph:
        return self.scaling.scaled(graph)

    def tensors(self, scaled: Graph) -> GraphTensors:
        return GraphTensors.of(scaled, self.architecture.directed, self.device)

    def prepare(self, graph: Graph) -> GraphTensors:
        return self.tensors(self.scale(graph))

    def log_probabilities(self, graph: Graph) -> np.ndarray:
        """``[N, C]`` float32, as they are served."""
        return self.answer(self.scale(graph))

    def answer(self, scaled: Graph) -> np.ndarray:
        return self.corrected(scaled, self.correction_for(scaled))

    def correction_for(self, scaled: Graph) -> Correction | None:
        if not self.corrections:
            return None
        return nearest(
            self.corrections, self.landmarks, self.landmarks.sign(scaled), scaled.num_nodes
        )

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
        log_p = self.network.log_probabilities(self.tensors(scaled)).cpu().numpy()
        if not np.isfinite(log_p).all():
            raise NumericalError("the model's scores overflow on this graph")
        return log_p
