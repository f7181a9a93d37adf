"""Average performance (AP) and average forgetting (AF) of `auto` over whole streams.

    .venv/bin/python -m benchmarks.streams --from DIR [--quick]

DIR holds the datasets' files, converted ones included.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean

import click
import numpy as np
from numpy.random import Generator

from benchmarks import shifts
from benchmarks.parallel import run_jobs
from benchmarks.safety import with_spread
from benchmarks.worlds import Worlds
from regraft.adaptation.backtest import Backtest, backtest
from regraft.cli.tables import percent, points, table
from regraft.cli.terminal import show
from regraft.graphs.graph import Graph
from regraft.models.devices import CPU
from regraft.schemas import Settings
from regraft.training.fit import FitSettings


def twitch(worlds: Worlds, _rng: Generator) -> list[Graph]:
    return [worlds.graph(f"twitch/{name}") for name in ("ENGB", "ES", "FR", "PTBR", "RU", "TW")]


def pubmed(worlds: Worlds, _rng: Generator) -> list[Graph]:
    return [worlds.graph(f"pubmed/{years}") for years in ("1993-2001", "2002-2006", "2007-2010")]


def citation(worlds: Worlds, rng: Generator) -> list[Graph]:
    """It drifts, jumps to another graph, changes its class mix, and comes back."""
    first, second = worlds.graph("citation/citationv1"), worlds.graph("citation/dblpv7")
    drift = [shifts.zero_columns(first, rng, share) for share in (0.2, 0.4)]
    return [first, *drift, second, shifts.thin_classes(second, rng, classes=3, keep=0.15), first]


def small_domains(worlds: Worlds, rng: Generator) -> list[Graph]:
    wholes = [worlds.graph(f"embedded/{name}") for name in ("citationv1", "dblpv7")]
    return [shifts.piece(wholes[turn % 2], rng, nodes=500) for turn in range(100)]


STREAMS: dict[str, tuple[str, Callable[[Worlds, Generator], list[Graph]]]] = {
    "100 small domains": ("embedded/acmv9", small_domains),
    "citation": ("citation/acmv9", citation),
    "Twitch": ("twitch/DE", twitch),
    "PubMed by period": ("pubmed/1964-1992", pubmed),
}


def run_stream(data: Path, job: tuple[str, int]) -> Backtest:
    (name, seed), worlds = job, Worlds(data)
    source, make = STREAMS[name]
    bundle = worlds.bundle(source, FitSettings(seed=seed))
    domains = [(str(at), g) for at, g in enumerate(make(worlds, np.random.default_rng(seed)))]
    return backtest(bundle.source, bundle.version, domains, [Settings(seed=seed)], CPU)


def summary(name: str, runs: list[Backtest]) -> tuple[object, ...]:
    domains = [domain for run in runs for domain in run.domains[1:]]
    return (
        name,
        percent(fmean(run.frozen_average_performance for run in runs)),
        with_spread([run.average_performance - run.frozen_average_performance for run in runs]),
        with_spread([run.average_forgetting or 0 for run in runs]),
        points(fmean(domain.adapted - domain.frozen for domain in domains)),
        points(min(domain.adapted - domain.frozen for domain in domains)),
        f"{sum(domain.adapted_runs for domain in domains)} of {len(domains)}",
    )


@click.command(help=__doc__)
@click.option("--from", "data", required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--quick", is_flag=True, help="One seed.")
def main(data: Path, quick: bool) -> None:
    jobs = [(name, seed) for name in STREAMS for seed in range(1 if quick else 3)]
    results = dict(zip(jobs, run_jobs(partial(run_stream, data), jobs), strict=True))
    columns = ("stream", "frozen AP", "AP gain", "AF", "gain at its turn", "worst", "adapted")
    rows = (summary(name, [r for job, r in results.items() if job[0] == name]) for name in STREAMS)
    show(table(columns, rows))


if __name__ == "__main__":
    main()
