import gc
import pickle
import weakref
from dataclasses import replace

import numpy as np

from regraft.graphs.edges import simplify_edges
from regraft.models.devices import CPU
from regraft.models.tensors import GraphTensors
from tests.support import correction_of, steady


def test_a_copy_shares_what_still_holds_and_nothing_else():
    graph = steady(nodes=300)

    def shared(copy):
        ours, theirs = (GraphTensors.of(g, False, CPU) for g in (graph, copy))
        return ours.x is theirs.x, ours.adjacency is theirs.adjacency

    assert shared(simplify_edges(graph.without_labels(), directed=False)) == (True, True)
    assert shared(replace(graph, x=graph.x + 1)) == (False, True)
    assert shared(graph.without_edges()) == (True, False)
    assert shared(replace(graph, edge_weight=np.ones(graph.num_edges, np.float32))) == (True, False)
    assert shared(replace(graph, x=np.vstack([graph.x, graph.x]))) == (False, False)
    assert shared(pickle.loads(pickle.dumps(graph))) == (False, False)


def test_all_that_was_derived_goes_with_its_graph_at_once(bundle):
    classifier = bundle.source.fitted(CPU)
    classifier = replace(classifier, corrections=(correction_of(bundle.source, steady(5)),))
    gc.disable()
    try:
        scaled = classifier.scale(steady(5))
        classifier.answer(scaled)
        repaired = classifier.corrections[0].repair.scaled(scaled)
        held = [weakref.ref(a) for a in (scaled.x, repaired.x, scaled.edge_index)]
        del scaled, repaired
        assert [reference() for reference in held] == [None] * 3
    finally:
        gc.enable()
