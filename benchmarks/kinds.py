"""Whether `kinds` names a single shift rightly, and stays quiet without one. It takes five seeds.

A quick run leaves out the families that are set aside, so it is the one to tune with.
"""

import time
import zlib
from collections import defaultdict
from collections.abc import Callable
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from benchmarks.command import benchmark, exit_by_targets
from benchmarks.figures import mean_and_spread
from benchmarks.single_shifts import SET_ASIDE, TUNED, WORLDS, like_graphs, small_like_graphs
from benchmarks.worlds import Worlds
from regraft.adaptation.state import Source
from regraft.cli.tables import percent, table
from regraft.cli.terminal import show
from regraft.diagnostics.kinds.reference import Reference
from regraft.diagnostics.kinds.report import name_shift
from regraft.graphs.graph import Graph
from regraft.models.devices import CPU
from regraft.schemas import KIND_FLAG
from regraft.training.fit import FitSettings, fit

_SEEDS = 5
_TARGET = 0.9


class Scores(NamedTuple):
    kinds: dict[str, float]
    by_classifier: dict[str, float]  # without the direct statistics


class Run(NamedTuple):
    world: str
    seed: int
    truth: str
    scores: Scores


def scored(source: Source, graph: Graph) -> Scores:
    fitted = source.fitted(CPU)
    scaled = fitted.scale(source.architecture.conform(graph.without_labels()))
    mix = source.assess(fitted, scaled).posterior.mixes.mean
    named = name_shift(scaled, mix, False, source.calibration, source.reference)
    assert named.kinds and named.evidence
    kinds = {kind: score or 0 for kind, score in named.kinds.items()}
    _, *of_edges, noise = (like.score or 0 for like in named.evidence.transforms.values())
    return Scores(kinds, kinds | {"features": noise, "structure": max(of_edges)})


def wins(scores: dict[str, float], truth: str) -> bool:
    """A tie, as of three zeros, is a miss."""
    return all(scores[truth] > score for kind, score in scores.items() if kind != truth)


def is_named(run: Run) -> bool:
    return wins(run.scores.kinds, run.truth)


def flags(scores: dict[str, float]) -> set[str]:
    return {kind for kind, score in scores.items() if score >= KIND_FLAG}


_MEASURES: dict[str, Callable[[Run], bool]] = {
    "named": is_named,
    "flagged": lambda run: run.truth in flags(run.scores.kinds),
    "another flagged": lambda run: bool(flags(run.scores.kinds) - {run.truth}),
    "classifier alone": lambda run: wins(run.scores.by_classifier, run.truth),
}


def summary(name: str, runs: list[Run]) -> tuple[object, ...]:
    by_seed = [[run for run in runs if run.seed == seed] for seed in {run.seed for run in runs}]
    shares = ([fmean(map(measure, one)) for one in by_seed] for measure in _MEASURES.values())
    return name, len(runs), *map(mean_and_spread, shares)


def timed_fit(graph: Graph, seed: int) -> tuple[Source, float]:
    """With the processor time that naming shifts adds, as a share of the rest."""
    start = time.process_time()
    source = fit([graph], FitSettings(seed=seed)).source
    middle = time.process_time()
    scaled, classes = source.scaling.scaled(graph), len(source.architecture.classes)
    Reference.learn(scaled, False, np.random.default_rng(seed), graph.y, classes)
    added = time.process_time() - middle
    return source, added / (middle - start - added)


@benchmark(__doc__)
def main(data: Path, seeds: int) -> None:
    quick, worlds = seeds == 1, Worlds(data)
    families = TUNED if quick else TUNED + SET_ASIDE
    runs: dict[str, list[Run]] = {family.name: [] for family in families}
    quiet, costs = defaultdict(list), []
    for world, seed in product(WORLDS, range(1 if quick else _SEEDS)):
        first, second = like_graphs(worlds, world, seed)
        source, cost = timed_fit(first, seed)
        costs.append(cost)
        quiet["whole"].append(scored(source, second))
        quiet["30 to 500 nodes"] += [scored(source, g) for g in small_like_graphs(world, seed)]
        for family in (family for family in families if world in family.worlds):
            rng = np.random.default_rng([seed, zlib.crc32(f"{family.name} {world}".encode())])
            scores = scored(source, family.shift(second, rng))
            runs[family.name].append(Run(world, seed, family.kind, scores))
    groups = {
        name: [run for family in group for run in runs[family.name]]
        for name, group in (("all tuned on", TUNED), ("all set aside", families[len(TUNED) :]))
        if group
    }
    show(
        table(("family", "runs", *_MEASURES), (summary(*row) for row in (runs | groups).items())),
        table(
            ("no shift", "runs", "flagged", "largest", "classifier alone"),
            map(_alarms, quiet.items()),
        ),
        *(
            f"Missed: {name}, in {', '.join(missed)}"
            for name in runs
            if (missed := dict.fromkeys(run.world for run in runs[name] if not is_named(run)))
        ),
        f"Added to fit: {percent(fmean(costs))}% on average, and at most {percent(max(costs))}%.",
    )
    exit_by_targets(
        {f"{name}: 90% named": fmean(map(is_named, g)) >= _TARGET for name, g in groups.items()}
        | {
            f"no shift, {name}: no flag": not any(flags(s.kinds) for s in g)
            for name, g in quiet.items()
        }
        | {"at most half is added to fit": max(costs) <= 0.5}
    )


def _alarms(group: tuple[str, list[Scores]]) -> tuple[object, ...]:
    name, scores = group
    flagged, alone = (sum(bool(flags(one)) for one in side) for side in zip(*scores, strict=True))
    return name, len(scores), flagged, f"{max(max(s.kinds.values()) for s in scores):.2f}", alone


if __name__ == "__main__":
    main()
