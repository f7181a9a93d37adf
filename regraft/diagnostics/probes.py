"""Small samples of past domains, for checking what an update does to them."""

import numpy as np

from regraft.graphs.graph import Graph
from regraft.graphs.sampling import local_sample
from regraft.memory.pool import Pool, admit, next_arrival
from regraft.memory.sketch import Sketch
from regraft.models.classifier import Classifier
from regraft.models.signatures import Whole

MOST_PROBES = 16
_PROBE_NODES = 512
_PROBE_EDGES = 8192
_ROOM_FOR_GRAPHS = 8  # it takes many nodes to make one answer


def take_probe(
    probes: Pool, classifier: Classifier, scaled: Graph, rng: np.random.Generator
) -> Sketch:
    room = 1 if scaled.batch is None else _ROOM_FOR_GRAPHS
    sample = local_sample(scaled, room * _PROBE_NODES, room * _PROBE_EDGES, rng)
    whole = Whole(classifier.landmarks.sign(scaled), scaled.num_nodes)
    return Sketch.answered(classifier, sample, next_arrival(probes), whole)


def add_probe(probes: Pool, probe: Sketch) -> Pool:
    return admit(probes, probe, MOST_PROBES)
