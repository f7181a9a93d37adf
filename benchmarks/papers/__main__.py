"""GCAL, Gconda and Ŵ1 under their papers' protocols, beside the published figures.

    .venv/bin/python -m benchmarks.papers --from DIR [--quick]

DIR holds the files of Twitch and the converted ones of Cora, CiteSeer and PubMed.
"""

import operator
from functools import partial
from pathlib import Path

import click

from benchmarks.papers import biased_splits, block_models, monitor, twitch
from benchmarks.parallel import run_jobs
from regraft.cli.terminal import show

EXPERIMENTS = (twitch, block_models, biased_splits, monitor)


@click.command(help=__doc__)
@click.option("--from", "data", required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--quick", is_flag=True, help="One seed.")
def main(data: Path, quick: bool) -> None:
    seeds = range(1 if quick else 3)
    jobs = [partial(experiment.measure, data, seed) for experiment in EXPERIMENTS for seed in seeds]
    results = iter(run_jobs(operator.call, jobs))
    for experiment in EXPERIMENTS:
        show(*experiment.report([next(results) for _ in seeds]), "")


if __name__ == "__main__":
    main()
