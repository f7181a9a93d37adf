"""What ``fit`` learns about the source, against which later graphs are judged."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy.special import log_softmax

from regraft.diagnostics.class_mix.clusters import Clusters
from regraft.diagnostics.class_mix.feature_means import FeatureMeans
from regraft.graphs.graph import Graph

Share = Annotated[float, Field(ge=0, le=1)]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class NoShiftScore(Stored):
    """How Ŵ1 varies over samples of this many unshifted nodes."""

    nodes: int = Field(ge=1)
    median: float = Field(ge=0)
    spread: float = Field(ge=0)  # the standard deviation of `shift.stabilised`


class Summary(Stored):
    class_shares: tuple[Share, ...]
    edge_kappa: float | None  # of the true labels
    held_out_nodes: int = Field(ge=1)
    accuracy: Share  # to be expected on a new graph like the source
    confidence: Share  # there, once calibrated
    skill: float  # balanced accuracy there, from 0 at chance to 1
    sharpness: tuple[float, float]  # log factors on the scores of a hub and of a lone node
    class_offsets: tuple[float, ...]
    no_shift: tuple[NoShiftScore, ...]  # by rising size; empty when too few nodes were held out
    baseline_error: float = Field(ge=0)  # of those medians, on the scale of their spreads


@dataclass(frozen=True, eq=False)
class Calibration:
    summary: Summary
    clusters: Clusters
    feature_means: FeatureMeans

    def calibrated(self, log_p: np.ndarray, graph: Graph) -> np.ndarray:
        """Scores of the fitted model, or as sharp as its, as log-probabilities to be believed."""
        factors = np.exp(connectedness(graph) @ self.summary.sharpness)
        return log_softmax(factors[:, None] * log_p + self.summary.class_offsets, axis=1)


def connectedness(graph: Graph) -> np.ndarray:
    """``[N, 2]``: how far each node is a hub, and how far alone, with noisier scores."""
    alone = 1 / (1 + np.bincount(graph.edge_index.ravel(), minlength=graph.num_nodes))
    return np.column_stack([1 - alone, alone])
