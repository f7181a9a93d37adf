"""A network with the scaling that its input needs."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from regraft.errors import NumericalError
from regraft.graphs.graph import Graph
from regraft.models.architecture import Architecture
from regraft.models.network import Network
from regraft.models.scaling import FeatureScaling
from regraft.models.tensors import GraphTensors, on_device
from regraft.tasks import TASKS, PredictionTask

_AS_SENT = "as sent"


@dataclass(frozen=True, eq=False)
class Classifier:
    """Its methods take graphs that ``Architecture.conform`` has returned."""

    architecture: Architecture
    scaling: FeatureScaling
    network: Network

    @property
    def task(self) -> PredictionTask:
        return TASKS[self.architecture.task]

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
        """``[N, C]`` float32."""
        return self.uncorrected(self.scale(graph))

    def uncorrected(self, scaled: Graph) -> np.ndarray:
        """The network's own log-probabilities."""
        tensors = self.tensors(scaled)
        if (as_sent := scaled.of_features.get(_AS_SENT, lambda: None)) is not None:
            tensors = replace(tensors, as_sent=on_device(as_sent, self.device))
        log_p = self.task.outputs(self.network.evaluate(tensors)).cpu().numpy()
        if not np.isfinite(log_p).all():
            raise NumericalError("the model's scores overflow on this graph")
        return log_p

    @torch.no_grad()
    def hidden(self, scaled: Graph) -> np.ndarray:
        """``[N, width]`` vectors that enter the last layer."""
        return self.network.eval().hidden_and_logits(self.tensors(scaled))[0].cpu().numpy()
