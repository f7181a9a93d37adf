"""Small samples of past domains, for checking what an update does to them."""

import numpy as np

from regraft.graphs.graph import Graph
from regraft.graphs.sampling import bounded_subgraph, local_order
from regraft.memory.pool import Pool, admit, next_arrival
from regraft.memory.sketch import Sketch
from regraft.models.classifier import Classifier

MOST_PROBES = 16
_PROBE_NODES = 512
_PROBE_EDGES = 8192


def take_probe(
    probes: Pool, classifier: Classifier, scaled: Graph, rng: np.random.Generator
) -> Sketch:
    nodes = np.sort(local_order(scaled, rng)[:_PROBE_NODES])
    sample = bounded_subgraph(scaled, nodes, _PROBE_EDGES, rng)
    return Sketch.answered(classifier, sample, next_arrival(probes))


def add_probe(probes: Pool, probe: Sketch) -> Pool:
    return admit(probes, probe, MOST_PROBES)
