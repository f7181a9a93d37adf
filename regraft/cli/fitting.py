"""``regraft fit``"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from regraft.cli import options

if TYPE_CHECKING:
    from regraft.schemas import Metric


@click.command()
@options.graphs
@options.bundle_out
@click.option("--backbone", default="appnp", help="appnp, gcn, sage or gat.")
@click.option("--directed", is_flag=True, help="Messages pass only from source to target.")
@click.option(
    "--memory",
    default="generated",
    help="How past graphs are remembered: generated, or as real nodes, by kcenter or random.",
)
@options.metric(default="accuracy", help="What fitting, adaptation and measured reports aim at.")
@click.option("--no-source-sample", is_flag=True, help="Keep the source's nodes out of the bundle.")
@options.seed
@options.device
def fit(
    paths: tuple[Path, ...],
    out: Path,
    backbone: str,
    directed: bool,
    memory: str,
    metric: "Metric",
    no_source_sample: bool,
    seed: int,
    device: str,
) -> None:
    """Train a model on labelled graphs and write its bundle."""
    from regraft.cli.inputs import naming, read_graphs, refuse_overwriting
    from regraft.cli.terminal import progress, show
    from regraft.files import write_atomically
    from regraft.graphs.conform import conform
    from regraft.models.devices import resolve_device
    from regraft.schemas import metric_name
    from regraft.training import fit as training
    from regraft.training.split import check_source, source_columns

    refuse_overwriting(out, paths)
    settings = training.FitSettings(backbone, directed, memory, not no_source_sample, seed, metric)
    graphs = read_graphs(paths, lambda graph: graph, labels=True)
    for path, graph in zip(paths, graphs, strict=True):
        with naming(path):
            check_source(conform(graph, *source_columns(graphs), directed))
    with progress(
        "Fitting, until the held-out loss stops falling", training.MOST_EPOCHS
    ) as advance:
        bundle = training.fit(graphs, settings, resolve_device(device), advance)
    write_atomically(out, bundle.to_bytes())
    calibration = bundle.source.calibration.summary
    show(
        f"Wrote {out}: {backbone}, {len(calibration.class_shares)} classes. "
        f"Judged by {calibration.held_out_nodes} held-out nodes, expect its {metric_name(metric)} to be about "
        f"{100 * calibration.score:.0f}% on new graphs like these."
    )
