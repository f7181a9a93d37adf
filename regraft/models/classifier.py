"""A network together with the scaling that its input needs."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from regraft.errors import NumericalError
from regraft.graphs.graph import Graph
from regraft.models.architecture import Architecture
from regraft.models.backbones.base import Backbone
from regraft.models.scaling import FeatureScaling
from regraft.models.tensors import GraphTensors


@dataclass(frozen=True, eq=False)
class Classifier:
    """Its methods take graphs that ``Architecture.conform`` has returned."""

    architecture: Architecture
    scaling: FeatureScaling
    network: Backbone

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def scale(self, graph: Graph) -> Graph:
        return replace(graph, x=self.scaling.apply(graph.x))

    def tensors(self, scaled: Graph) -> GraphTensors:
        return GraphTensors.of(scaled, self.architecture.directed, self.device)

    def prepare(self, graph: Graph) -> GraphTensors:
        return self.tensors(self.scale(graph))

    def log_probabilities(self, graph: Graph) -> np.ndarray:
        return finite_log_probabilities(self.network, self.prepare(graph))


def finite_log_probabilities(network: Backbone, graph: GraphTensors) -> np.ndarray:
    log_p = network.log_probabilities(graph).cpu().numpy()
    if not np.isfinite(log_p).all():
        raise NumericalError("the model's scores overflow on this graph")
    return log_p
