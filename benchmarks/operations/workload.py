"""A small model and small drifting graphs, so that the service's own work is what shows."""

from dataclasses import replace
from functools import cache

import numpy as np

from regraft.graphs.csbm import BlockModel
from regraft.graphs.graph import Graph
from regraft.training.fit import FitSettings, fit

_WORLD = replace(BlockModel.random(np.random.default_rng(1), classes=3, features=16), nodes=300)

QUICK_VERSION = {"method": "tent", "gate": "off"}
# Ten domains in turn. Those with the gate off always make a version.
MIX = (
    QUICK_VERSION,
    {"method": "gcal", "gate": "off"},
    QUICK_VERSION,
    {"method": "auto", "gate": "on"},
    QUICK_VERSION,
    {"method": "auto", "gate": "off"},
    QUICK_VERSION,
    {"method": "gcal", "gate": "off"},
    QUICK_VERSION,
    {"method": "auto", "gate": "on"},
)


@cache
def bundle() -> bytes:
    return fit([_WORLD.sample(np.random.default_rng(0))], FitSettings()).to_bytes()


def domain(number: int) -> Graph:
    """Each has its own drift, of a size that does not depend on how late it comes."""
    rng = np.random.default_rng([1, number])
    return replace(_WORLD.translated(rng.uniform(0, 0.5), number % 3), nodes=60).sample(rng)
