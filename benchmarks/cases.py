"""The cases of the safety benchmark, in families."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks import shifts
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
    **{name: (f"{name}/1", f"{name}/2") for name in ("cora", "citeseer")},
    **{name: (f"{name}/1", f"{name}/2") for name in ("blocks", "tabular", "fraud")},
}
_REAL = " | ".join(pair for pair in PAIRS if "→" in pair)

_THIN_TWO = partial(shifts.thin_classes, classes=2, keep=0.15)
_MILD_THINNING = partial(shifts.thin_classes, classes=2, keep=0.5)

# Family: its shifts, applied in order, and the pairs that they are applied to.
_TUNED: dict[str, tuple[list[Shift], str]] = {
    "real": ([], _REAL),
    "no shift": ([], "cora | citeseer | blocks | tabular | fraud"),
    "three classes thinned": (
        [partial(shifts.thin_classes, classes=3, keep=0.12)],
        "A→C | C→A | D→C | dense A→C | cora | blocks",
    ),
    "two classes halved": ([_MILD_THINNING], "C→D | D→A | citeseer | tabular"),
    "one class": ([shifts.one_class], "A→C | C→D | PubMed→1993 | blocks | tabular | DE→ES"),
    "columns zeroed": (
        [partial(shifts.zero_columns, share=0.6)],
        "A→C | C→D | PubMed→1993 | cora | blocks",
    ),
    "translated": (
        [partial(shifts.translate, deviations=0.6)],
        "dense A→C | blocks | tabular | fraud",
    ),
    "pulled towards a class": ([partial(shifts.pull, amount=0.4)], "dense A→C | blocks | tabular"),
    "classes moved": (
        [partial(shifts.move_classes, deviations=0.25)],
        "dense A→C | blocks | tabular",
    ),
    "rewired": ([partial(shifts.rewire, share=1.0)], "A→C | cora | blocks"),
    "edges thinned": ([partial(shifts.drop_edges, share=0.7)], "C→D | blocks | DE→RU"),
    "no edges": ([partial(shifts.drop_edges, share=1.0)], "D→C | blocks"),
    "tiny": ([partial(shifts.piece, nodes=150)], "A→C | C→D | PubMed→2007 | blocks | tabular"),
    "thinned and translated": (
        [_THIN_TWO, partial(shifts.translate, deviations=0.5)],
        "dense A→C | blocks | tabular",
    ),
}
# These were not looked at while the defaults were chosen.
_SET_ASIDE: dict[str, tuple[list[Shift], str]] = {
    "2% positives": ([partial(shifts.positives, share=0.02)], "DE→ENGB | DE→RU"),
    "entries dropped": ([partial(shifts.drop_entries, share=0.6)], "A→D | D→C | citeseer | DE→ES"),
    "stray features": ([partial(shifts.add_entries, share=0.7)], "C→D | PubMed→2002 | tabular"),
    "rescaled and noisy": (
        [
            partial(shifts.rescale_columns, log_spread=0.7),
            partial(shifts.add_noise, deviations=0.7),
        ],
        "dense A→C | blocks | tabular | fraud",
    ),
    "heterophilous": ([shifts.cross_classes], "C→D | citeseer | blocks"),
    "thinned, zeroed and rewired": (
        [_THIN_TWO, partial(shifts.zero_columns, share=0.4), partial(shifts.rewire, share=0.3)],
        "A→D | D→C | cora | PubMed→1993",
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
