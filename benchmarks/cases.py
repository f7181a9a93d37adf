"""The cases of the safety benchmark, in families."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks.shifts import of_edges, of_features, of_nodes
from benchmarks.worlds import Worlds
from regraft.graphs.graph import Graph

Shift = Callable[[Graph, np.random.Generator], Graph]

PAIRS = {
    "A→C": ("citation/acmv9", "citation/citationv1"),
    "A→D": ("citation/acmv9", "citation/dblpv7"),
    "C→A": ("citation/citationv1", "citation/acmv9"),
    "C→D": ("citation/citationv1", "citation/dblpv7"),
    "D→A": ("citation/dblpv7", "citation/acmv9"),
    "D→C": ("citation/dblpv7", "citation/citationv1"),
    "PubMed→1993": ("pubmed/1964-1992", "pubmed/1993-2001"),
    "PubMed→2002": ("pubmed/1964-1992", "pubmed/2002-2006"),
    "PubMed→2007": ("pubmed/1964-1992", "pubmed/2007-2010"),
    "DE→ENGB": ("twitch/DE", "twitch/ENGB"),
    "DE→ES": ("twitch/DE", "twitch/ES"),
    "DE→RU": ("twitch/DE", "twitch/RU"),
    "DE→TW": ("twitch/DE", "twitch/TW"),
    "dense A→C": ("embedded/acmv9", "embedded/citationv1"),
}
_REAL = " | ".join(PAIRS)
_HALVES = (
    "cora",
    "citeseer",
    "small",
    "digits",
    "tumours",
    "records",
    "blocks",
    "tabular",
    "fraud",
)
PAIRS |= {name: (f"{name}/1", f"{name}/2") for name in _HALVES}
PAIRS |= {
    "ENGB→FR": ("twitch/ENGB", "twitch/FR"),
    "ENGB→PTBR": ("twitch/ENGB", "twitch/PTBR"),
    "PubMed 2002→1964": ("pubmed/2002-2006", "pubmed/1964-1992"),
    "ES→PTBR": ("twitch/ES", "twitch/PTBR"),
    "ES→ENGB": ("twitch/ES", "twitch/ENGB"),
    "PubMed 2002→2007": ("pubmed/2002-2006", "pubmed/2007-2010"),
    "dense C→A": ("embedded/citationv1", "embedded/acmv9"),
    "dense C→D": ("embedded/citationv1", "embedded/dblpv7"),
    **{f"0.9→{h}": ("syn-cora/0.90", f"syn-cora/{h}0") for h in (0.1, 0.4, 0.7)},
}

_THIN_TWO = partial(of_nodes.thin_classes, classes=2, keep=0.15)
_MILD_THINNING = partial(of_nodes.thin_classes, classes=2, keep=0.5)

# Family: its shifts, applied in order, and the pairs that they are applied to.
_TUNED: dict[str, tuple[list[Shift], str]] = {
    "real": ([], _REAL),
    "no shift": ([], "cora | citeseer | small | digits | records | blocks | tabular | fraud"),
    "three classes thinned": (
        [partial(of_nodes.thin_classes, classes=3, keep=0.12)],
        "A→C | C→A | D→C | dense A→C | cora | small | digits | blocks",
    ),
    "two classes halved": ([_MILD_THINNING], "C→D | D→A | citeseer | tabular"),
    "one class": ([of_nodes.one_class], "A→C | C→D | PubMed→1993 | blocks | tabular | DE→ES"),
    "columns zeroed": (
        [partial(of_features.zero_columns, share=0.6)],
        "A→C | C→D | PubMed→1993 | cora | digits | blocks",
    ),
    "translated": (
        [partial(of_features.translate, deviations=0.6)],
        "dense A→C | digits | records | blocks | tabular | fraud",
    ),
    "pulled towards a class": (
        [partial(of_features.pull, amount=0.4)],
        "dense A→C | blocks | tabular",
    ),
    "classes moved": (
        [partial(of_features.move_classes, deviations=0.25)],
        "dense A→C | blocks | tabular",
    ),
    "selected by a feature": (
        [partial(of_nodes.select_by_column, keep=0.4)],
        "dense A→C | digits | records | tabular",
    ),
    "rewired": ([partial(of_edges.rewire, share=1.0)], "A→C | cora | blocks"),
    "edges thinned": ([partial(of_edges.drop_edges, share=0.7)], "C→D | blocks | DE→RU"),
    "no edges": ([partial(of_edges.drop_edges, share=1.0)], "D→C | blocks"),
    "tiny": ([partial(of_nodes.piece, nodes=150)], "A→C | C→D | PubMed→2007 | blocks | tabular"),
    "thinned and translated": (
        [_THIN_TWO, partial(of_features.translate, deviations=0.5)],
        "dense A→C | blocks | tabular",
    ),
    "2% positives": ([partial(of_nodes.positives, share=0.02)], "DE→ENGB | DE→RU | records"),
    "entries dropped": (
        [partial(of_features.drop_entries, share=0.6)],
        "A→D | D→C | citeseer | DE→ES",
    ),
    "stray features": (
        [partial(of_features.add_entries, share=0.7)],
        "C→D | PubMed→2002 | tabular",
    ),
    "rescaled and noisy": (
        [
            partial(of_features.rescale_columns, log_spread=0.7),
            partial(of_features.add_noise, deviations=0.7),
        ],
        "dense A→C | records | blocks | tabular | fraud",
    ),
    "heterophilous": ([of_edges.cross_classes], "C→D | citeseer | blocks"),
    "thinned, zeroed and rewired": (
        [
            _THIN_TWO,
            partial(of_features.zero_columns, share=0.4),
            partial(of_edges.rewire, share=0.3),
        ],
        "A→D | D→C | cora | PubMed→1993",
    ),
    "other sources": ([], "ENGB→FR | ENGB→PTBR | PubMed 2002→1964 | dense C→D | tumours"),
    "one class grown": (
        [partial(of_nodes.grow_class, keep=0.25)],
        "D→A | citeseer | digits | tumours",
    ),
    "a class gone": ([partial(of_nodes.thin_classes, classes=1, keep=0)], "C→D | cora | tabular"),
    "units changed": (
        [partial(of_features.change_units, share=0.3)],
        "dense C→D | tumours | tabular | fraud",
    ),
    "saturated": ([of_features.saturate], "dense C→D | tumours | blocks"),
    "columns swapped": (
        [partial(of_features.swap_columns, share=0.4)],
        "A→D | small | digits | blocks",
    ),
    "nodes blanked": ([partial(of_features.blank_nodes, share=0.4)], "C→D | cora | tumours"),
    "stray edges": ([partial(of_edges.add_edges, times=2)], "A→D | digits | blocks"),
    "homophily lowered": ([], "0.9→0.1 | 0.9→0.4 | 0.9→0.7"),
    "tiny and rescaled": (
        [partial(of_nodes.piece, nodes=200), partial(of_features.rescale_columns, log_spread=0.7)],
        "dense C→D | digits | tumours",
    ),
    "outliers": ([partial(of_features.add_outliers, share=0.02)], "dense C→A | tumours | fraud"),
    "linked by features": ([partial(of_edges.relink_nearest, neighbours=5)], "dense C→A | blocks"),
}
# These were not looked at while the defaults were chosen.
_SET_ASIDE: dict[str, tuple[list[Shift], str]] = {
    "further sources": ([], "ES→PTBR | ES→ENGB | PubMed 2002→2007 | dense C→A"),
    "logarithms taken": ([of_features.take_logarithms], "records | tumours | blocks"),
    "rounded off": (
        [partial(of_features.round_off, deviations=1.5)],
        "dense C→A | records | tabular",
    ),
    "columns misjoined": (
        [partial(of_features.misjoin_columns, share=0.3)],
        "dense C→A | tumours | fraud",
    ),
    "missing values": (
        [partial(of_features.mark_missing, share=0.3)],
        "records | digits | tabular",
    ),
    "columns mirrored": (
        [partial(of_features.mirror_columns, share=0.2)],
        "blocks | tabular | digits",
    ),
    "columns leaking": (
        [partial(of_features.leak_columns, amount=0.7)],
        "C→A | cora | blocks | fraud",
    ),
    "amplified": (
        [partial(of_features.amplify, factor=2.5)],
        "D→A | PubMed→2002 | records | tumours",
    ),
    "two populations": (
        [partial(of_features.translate_some, share=0.5, deviations=1.0)],
        "dense C→A | blocks | tabular | fraud",
    ),
    "hubs added": ([partial(of_edges.add_hubs, hubs=5)], "D→C | citeseer | blocks"),
    "paths closed": ([partial(of_edges.close_paths, times=2)], "C→A | cora | blocks"),
    "edges attracted": ([partial(of_edges.attract, share=0.4)], "C→A | cora | blocks | fraud"),
    "best linked gone": ([partial(of_nodes.drop_best_linked, share=0.3)], "A→C | ES→PTBR | cora"),
    "commonest class thinned": (
        [partial(of_nodes.thin_commonest, keep=0.2)],
        "C→A | PubMed→1993 | records | tabular | fraud",
    ),
    "sampled and translated": (
        [partial(of_nodes.sample_nodes, keep=0.3), partial(of_features.translate, deviations=0.8)],
        "dense C→A | digits | records | tabular",
    ),
    "a class grown, and noisy": (
        [partial(of_nodes.grow_class, keep=0.4), partial(of_features.add_noise, deviations=1.0)],
        "dense C→A | tumours | blocks | tabular",
    ),
}


@dataclass(frozen=True)
class Case:
    family: str
    pair: str
    set_aside: bool

    @property
    def name(self) -> str:
        return f"{self.family}: {self.pair}"

    @property
    def source(self) -> str:
        return PAIRS[self.pair][0]

    def target(self, worlds: Worlds, seed: int) -> Graph:
        rng = np.random.default_rng([seed, zlib.crc32(self.name.encode())])
        graph = worlds.graph(PAIRS[self.pair][1])
        for shift in (_TUNED | _SET_ASIDE)[self.family][0]:
            graph = shift(graph, rng)
        return graph


CASES = [
    Case(family, pair, family in _SET_ASIDE)
    for family, (_, pairs) in (_TUNED | _SET_ASIDE).items()
    for pair in pairs.split(" | ")
]


def cases_for(quick: bool) -> list[Case]:
    return [case for case in CASES if not (quick and case.set_aside)]
