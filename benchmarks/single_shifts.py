"""Shifts of one kind each, and the worlds in which they can happen."""

from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.cases import Shift
from benchmarks.shifts import of_edges, of_features, of_nodes
from benchmarks.worlds import Worlds, drawn
from regraft.graphs.graph import NO_LABEL, Graph

_DRAWN = ("blocks", "tabular", "fraud", "records")
# Sources are halves of these. The defaults were chosen on acmv9, Twitch DE and PubMed 1993.
_REAL = {
    "embedded": "embedded/citationv1",
    "cora": "cora/cora",
    "citeseer": "citeseer/citeseer",
    "citation": "citation/citationv1",
    "pubmed": "pubmed/2002-2006",
    "twitch": "twitch/ES",
}
_DENSE = (*_DRAWN, "digits", "tumours", "embedded")
_SPARSE = ("cora", "citeseer", "citation", "pubmed", "twitch")
WORLDS = (*_DENSE, *_SPARSE)
# Elsewhere the edges are nearly random already, so that moving them at random is no shift.
_ASSORTED = ("blocks", "digits", "embedded", "cora", "citeseer", "citation", "pubmed")
_MANY_CLASSES = (*_ASSORTED, "tabular")
_GAUSSIAN = ("blocks", "tabular", "embedded")


class Family(NamedTuple):
    name: str
    kind: str
    shift: Shift
    worlds: tuple[str, ...] = WORLDS


def _features(name: str, shift: Shift, worlds: tuple[str, ...] = _DENSE) -> Family:
    return Family(name, "features", shift, worlds)


def _structure(name: str, shift: Shift, worlds: tuple[str, ...] = WORLDS) -> Family:
    return Family(name, "structure", shift, worlds)


def _class_mix(name: str, shift: Shift, worlds: tuple[str, ...] = WORLDS) -> Family:
    return Family(name, "class_mix", shift, worlds)


TUNED = [
    _features("noise", partial(of_features.add_noise, deviations=0.7)),
    _features("columns zeroed", partial(of_features.zero_columns, share=0.6), WORLDS),
    _features("translated", partial(of_features.translate, deviations=0.6)),
    _features("pulled towards a class", partial(of_features.pull, amount=0.4), _GAUSSIAN),
    _features("classes moved", partial(of_features.move_classes, deviations=0.25), _GAUSSIAN),
    _features("entries dropped", partial(of_features.drop_entries, share=0.6), _SPARSE),
    _features("stray features", partial(of_features.add_entries, share=0.7), WORLDS),
    _features("rescaled", partial(of_features.rescale_columns, log_spread=0.7), WORLDS),
    _features("units changed", partial(of_features.change_units, share=0.3)),
    _features("saturated", of_features.saturate),
    _features(
        "columns swapped",
        partial(of_features.swap_columns, share=0.4),
        (*_SPARSE, "digits", "records"),
    ),
    _features("nodes blanked", partial(of_features.blank_nodes, share=0.4), WORLDS),
    _features("outliers", partial(of_features.add_outliers, share=0.02)),
    _structure("edges dropped", partial(of_edges.drop_edges, share=0.5)),
    _structure("stray edges", partial(of_edges.add_edges, times=0.5)),
    _structure("nodes sampled", partial(of_nodes.sample_nodes, keep=0.5)),
    _structure("rewired", partial(of_edges.rewire, share=1.0), _ASSORTED),
    _structure("heterophilous", of_edges.cross_classes, _ASSORTED),
    _structure("linked by features", partial(of_edges.relink_nearest, neighbours=5), _GAUSSIAN),
    _class_mix(
        "two classes halved", partial(of_nodes.thin_classes, classes=2, keep=0.5), _MANY_CLASSES
    ),
    _class_mix("one class", of_nodes.one_class, (*_MANY_CLASSES, "tumours", "records")),
    _class_mix("one class grown", partial(of_nodes.grow_class, keep=0.25)),
    _class_mix("a class gone", partial(of_nodes.thin_classes, classes=1, keep=0), _MANY_CLASSES),
]
# These were first run after the defaults had been fixed.
SET_ASIDE = [
    _features("logarithms taken", of_features.take_logarithms),
    _features("rounded off", partial(of_features.round_off, deviations=1.5)),
    _features("columns misjoined", partial(of_features.misjoin_columns, share=0.3)),
    _features("missing values", partial(of_features.mark_missing, share=0.3)),
    _features("columns mirrored", partial(of_features.mirror_columns, share=0.2)),
    _features("columns leaking", partial(of_features.leak_columns, amount=0.7), WORLDS),
    _features("amplified", partial(of_features.amplify, factor=2.5), WORLDS),
    _features("two populations", partial(of_features.translate_some, share=0.5, deviations=1.0)),
    _structure("hubs added", partial(of_edges.add_hubs, hubs=5)),
    _structure("paths closed", partial(of_edges.close_paths, times=2)),
    _structure("edges attracted", partial(of_edges.attract, share=0.4), _ASSORTED),
    _structure("best linked gone", partial(of_nodes.drop_best_linked, share=0.3)),
    _class_mix("commonest class thinned", partial(of_nodes.thin_commonest, keep=0.2)),
    _class_mix(
        "10% positives", partial(of_nodes.positives, share=0.1), ("records", "tumours", "twitch")
    ),
]


def like_graphs(worlds: Worlds, name: str, seed: int) -> tuple[Graph, Graph]:
    """A source, and a graph of other nodes from the same distribution."""
    if name not in _REAL:
        return worlds.graph(f"{name}/{2 * seed + 3}"), worlds.graph(f"{name}/{2 * seed + 4}")
    whole = worlds.graph(_REAL[name])
    whole = whole.subgraph(np.flatnonzero(whole.y != NO_LABEL))
    first = np.random.default_rng([seed, 2]).random(whole.num_nodes) < 0.5
    return whole.subgraph(np.flatnonzero(first)), whole.subgraph(np.flatnonzero(~first))


def small_like_graphs(name: str, seed: int) -> list[Graph]:
    """Only a generated world has small graphs that are like its large ones."""
    rng = np.random.default_rng([seed, 3])
    return [drawn(name, rng, nodes) for nodes in (30, 50, 100, 200, 500) if name in _DRAWN]
