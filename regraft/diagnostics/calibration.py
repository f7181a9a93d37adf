"""What ``fit`` learns about the source, against which later graphs are judged."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Share = Annotated[float, Field(ge=0, le=1)]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class NoShiftScore(Stored):
    """How Ŵ1 varies over samples of this many unshifted nodes."""

    nodes: int = Field(ge=1)
    median: float = Field(ge=0)
    spread: float = Field(ge=0)  # the standard deviation of `shift.stabilised`


class Calibration(Stored):
    class_shares: tuple[Share, ...]
    edge_kappa: float | None  # of the true labels
    held_out_nodes: int = Field(ge=1)
    accuracy: Share  # to be expected on a new graph like the source
    confidence: Share  # at `temperature`
    temperature: float = Field(gt=0)
    no_shift: tuple[NoShiftScore, ...]  # by rising size; empty when too few nodes were held out
    baseline_error: float = Field(ge=0)  # of those medians, on the scale of their spreads
