"""Bounded pools of sketches, so that the work per domain does not grow with the stream."""

from dataclasses import replace

import numpy as np
import torch

from regraft.graphs.graph import Graph
from regraft.memory import MEMORY_KINDS
from regraft.memory.sketch import Sketch
from regraft.models.classifier import Classifier

MOST_MEMORIES = 8
MEMORY_NODES = 2048
# Stored feature values. Wide, dense rows leave room for fewer nodes, but never for under 64.
_MOST_VALUES = 2**19
_FEWEST_NODES = 64
_MOST_EDGES = 32_768

Pool = tuple[Sketch, ...]


def remember(pool: Pool, classifier: Classifier, scaled: Graph, kind: str) -> Pool:
    """``pool`` with a memory of one more graph. A pool's first memory is the source's."""
    room = max(_MOST_VALUES * scaled.num_nodes // max(scaled.x.size, 1), _FEWEST_NODES)
    graph = MEMORY_KINDS[kind](classifier, scaled, min(MEMORY_NODES, room, scaled.num_nodes))
    graph = classifier.architecture.conform(graph)
    if graph.num_edges > _MOST_EDGES:
        graph = graph.with_edges(np.sort(torch.randperm(graph.num_edges)[:_MOST_EDGES].numpy()))
    # Replay trains the network alone.
    network_alone = replace(classifier, corrections=(), profiles=(), ensemble=None)
    return admit(pool, Sketch.answered(network_alone, graph, next_arrival(pool)), MOST_MEMORIES)


def next_arrival(pool: Pool) -> int:
    return pool[-1].arrival + 1 if pool else 0


def admit(pool: Pool, sketch: Sketch, most: int) -> Pool:
    """Add ``sketch``. A full pool loses the one whose going leaves the smallest gap in time.

    So the first and the latest always stay, and the rest spread over the whole stream.
    """
    kept = [*pool, sketch]
    while len(kept) > most:
        arrivals = np.array([entry.arrival for entry in kept])
        del kept[1 + int((arrivals[2:] - arrivals[:-2]).argmin())]
    return tuple(kept)
