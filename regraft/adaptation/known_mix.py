"""What the caller knows of a domain's class shares."""

import numpy as np

from regraft.adaptation.state import Source
from regraft.errors import InvalidInputError, quoted

_ROUNDING = 0.011


def known_mix(class_mix: str, source: Source) -> np.ndarray | None:
    source_shares = source.calibration.summary.shares
    if class_mix in ("unknown", "source"):
        return source_shares if class_mix == "source" else None
    try:
        shares = np.array([float(share) for share in class_mix.split(",")])
    except ValueError:
        shares = np.array([])
    if len(shares) != len(source_shares) or not (
        (shares >= 0).all() and abs(shares.sum() - 1) <= _ROUNDING
    ):
        raise InvalidInputError(
            f"class_mix: expected unknown, source, or {len(source_shares)} shares that add up to 1 "
            f"and are separated by commas, not {quoted(class_mix)}"
        )
    return shares / shares.sum()
