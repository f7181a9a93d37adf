"""What adaptation starts from: the source, which never changes, and a version."""

from dataclasses import dataclass

import numpy as np
import torch

from regraft.diagnostics.calibration import Calibration
from regraft.diagnostics.kinds.reference import Reference
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.memory.pool import Pool
from regraft.models.architecture import Architecture
from regraft.models.classifier import Classifier
from regraft.models.corrections import Corrections
from regraft.models.network import Weights
from regraft.models.scaling import FeatureScaling
from regraft.models.signatures import Landmarks
from regraft.schemas import Metric


@dataclass(frozen=True, eq=False)
class Sample:
    """Part of the source graph, with its labels."""

    graph: Graph  # with y, train_mask and val_mask

    @property
    def labels(self) -> np.ndarray:
        return np.maximum(self.training_labels, self.held_out_labels)

    @property
    def training_labels(self) -> np.ndarray:
        return self._labels_where(self.graph.train_mask)

    @property
    def held_out_labels(self) -> np.ndarray:
        return self._labels_where(self.graph.val_mask)

    def _labels_where(self, mask: np.ndarray | None) -> np.ndarray:
        assert self.graph.y is not None and mask is not None
        return np.where(mask, self.graph.y, NO_LABEL)


@dataclass(frozen=True, eq=False)
class Version:
    weights: Weights
    memory: Pool
    corrections: Corrections = ()


@dataclass(frozen=True, eq=False)
class Source:
    architecture: Architecture
    scaling: FeatureScaling
    landmarks: Landmarks
    fitted_weights: Weights  # the calibration holds for these alone
    calibration: Calibration
    sample: Sample | None
    memory_kind: str
    reference: Reference | None  # for naming a shift; early bundles have none

    @property
    def metric(self) -> Metric:
        return self.calibration.summary.metric

    def classifier(self, version: Version, device: torch.device) -> Classifier:
        network = self.architecture.network(version.weights, device)
        return Classifier(
            self.architecture, self.scaling, network, self.landmarks, version.corrections
        )

    def fitted(self, device: torch.device) -> Classifier:
        return self.classifier(Version(self.fitted_weights, memory=()), device)
