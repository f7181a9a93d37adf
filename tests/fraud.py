"""Two classes, of which the second is rare, as a fraud team has them."""

from dataclasses import replace
from functools import cache

import numpy as np

from regraft.graphs.csbm import BlockModel
from regraft.training.fit import FitSettings, fit

SHARE = 0.04
_WORLD = replace(
    BlockModel.random(np.random.default_rng(0), 2, 8, 2.0),
    nodes=4000,
    degree=2,
    class_shares=(1 - SHARE, SHARE),
)


def day(seed=0, offset=0.0, **changes):
    """``offset`` pushes every account towards the rare class."""
    means = _WORLD.means + offset * (_WORLD.means[1] - _WORLD.means[0])
    return replace(_WORLD, means=means, **changes).sample(np.random.default_rng(seed + 1))


@cache
def fraud_bundle():
    return fit([day(-1)], FitSettings(metric="average_precision"))
