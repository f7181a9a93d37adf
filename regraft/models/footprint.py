"""Upper estimates of the memory that work on a decoded graph takes, to be claimed before it."""

import numpy as np

from regraft.graphs.graph import Graph
from regraft.models.architecture import Architecture
from regraft.models.scaling import FeatureScaling


def working_bytes(
    architecture: Architecture, scaling: FeatureScaling, graph: Graph, *, shift: bool
) -> int:
    """For conforming ``graph``, then a prediction and its reply, or else a shift report."""
    nodes = graph.num_nodes
    values = graph.x.size + nodes * int(np.count_nonzero(scaling.centre))
    return 32 * values + nodes * (2048 + 64 * len(architecture.classes)) + 300 * graph.num_edges


def storing_bytes(graph: Graph) -> int:
    """For conforming ``graph``, its digest and its ``.npz``."""
    return 16 * graph.x.size + 200 * graph.num_nodes + 100 * graph.num_edges
