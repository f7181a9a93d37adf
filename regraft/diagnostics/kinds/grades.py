"""The one scale on which unlike effects are compared."""

import numpy as np
from numpy.typing import ArrayLike

from regraft.schemas import KIND_FLAG

# An effect is first reduced by this many standard errors, so that chance raises no flag.
SURE = 3.0


def graded(effect: ArrayLike, flagged_at: float) -> np.ndarray:
    """0 for no effect and `KIND_FLAG` at ``flagged_at``. It only nears 1, to avoid ties."""
    return 1 - (1 - KIND_FLAG) ** (np.maximum(effect, 0) / flagged_at)
