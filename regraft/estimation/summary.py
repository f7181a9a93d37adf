"""The source in a few numbers, as a bundle's manifest stores them."""

from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from regraft.schemas import Metric

Share = Annotated[float, Field(ge=0, le=1)]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class NoShiftScore(Stored):
    """How Ŵ1 varies over samples of this many unshifted nodes."""

    nodes: int = Field(ge=1)
    median: float = Field(ge=0)
    spread: float = Field(ge=0)  # the standard deviation of `two_sample.stabilised`


class LoneScores(Stored):
    """The centred scores that nodes get from their own features alone."""

    mean: tuple[float, ...]
    variance: float = Field(ge=0)
    along_edges: float  # their covariance between linked nodes


class LogDegrees(Stored):
    mean: float = Field(ge=0)
    variance: float = Field(ge=0)
    nodes: int = Field(ge=1)


class Summary(Stored):
    metric: Metric
    class_shares: tuple[Share, ...]
    edge_kappa: float | None  # of the true labels
    held_out_nodes: int = Field(ge=1)
    accuracy: Share  # to be expected on a new graph like the source
    score: Share  # there, by the metric
    skill: float  # balanced accuracy there, from 0 at chance to 1
    lone_scores: LoneScores
    feature_likeness: float  # its `feature_homophily`
    log_degrees: LogDegrees
    no_shift: tuple[NoShiftScore, ...]  # by rising size; empty when too few nodes were held out
    baseline_error: float = Field(ge=0)  # of those medians, on the scale of their spreads

    @property
    def shares(self) -> np.ndarray:
        return np.array(self.class_shares)

    @property
    def weakness(self) -> float:
        """By how much an estimate of the class mix magnifies the errors of what it rests on."""
        return (1 - self.skill) / max(self.skill, 0.05)
