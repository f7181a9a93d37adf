"""The commands that work on a bundle without a server: adapt, evaluate and predict."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from regraft.cli import options

if TYPE_CHECKING:
    from regraft.graphs.graph import Graph
    from regraft.schemas import Metric
    from regraft.training.bundle import Bundle


@click.command()
@options.bundle
@options.graphs
@options.bundle_out
@options.method
@options.gate
@options.class_mix
@options.seed
@options.as_json
@options.device
@options.allow_class
def adapt(
    bundle_path: Path,
    paths: tuple[Path, ...],
    out: Path,
    method: str,
    gate: Literal["on", "off"],
    class_mix: str,
    seed: int,
    as_json: bool,
    device: str,
) -> None:
    """Adapt a bundle to graphs, in the order given, and write the result."""
    from regraft.adaptation.stream import Stream
    from regraft.cli.inputs import read_graphs, refuse_overwriting
    from regraft.cli.tables import steps_table
    from regraft.cli.terminal import progress, show, show_json
    from regraft.files import write_atomically
    from regraft.graphs.objects import graph_name
    from regraft.models.devices import resolve_device
    from regraft.schemas import Settings
    from regraft.training.bundle import Bundle

    refuse_overwriting(out, paths)
    bundle = _read_bundle(bundle_path)
    architecture = bundle.source.architecture
    graphs = read_graphs(paths, architecture.vocabulary, architecture.conform)
    stream = Stream(bundle.source, bundle.version, resolve_device(device))
    settings, steps = Settings(method=method, gate=gate, class_mix=class_mix, seed=seed), []
    with progress("Adapting", len(graphs)) as advance:
        for path, graph in zip(paths, graphs, strict=True):
            steps.append((graph_name(path), stream.advance(graph, settings).report))
            advance()
    write_atomically(out, Bundle(bundle.source, stream.version).to_bytes())
    if as_json:
        show_json([{"name": name, "method": method, **dict(report)} for name, report in steps])
    else:
        show(steps_table(steps), f"Wrote {out}.")


@click.command()
@options.bundle
@options.graphs
@click.option(
    "--method",
    "methods",
    multiple=True,
    default=["auto"],
    help=f"{options.METHOD_NAMES}. Repeat it to compare several.",
)
@options.gate
@options.class_mix
@options.metric(default=None, help="What to score by.  [default: the model's own]")
@click.option("--seeds", type=click.IntRange(1, 1000), default=1, help="Runs to average over.")
@click.option("--html", type=options.OutputFile(), help="Also write a report that stands alone.")
@options.as_json
@options.device
@options.allow_class
def evaluate(
    bundle_path: Path,
    paths: tuple[Path, ...],
    methods: tuple[str, ...],
    gate: Literal["on", "off"],
    class_mix: str,
    metric: "Metric | None",
    seeds: int,
    html: Path | None,
    as_json: bool,
    device: str,
) -> None:
    """Would adaptation have helped? Backtest on labelled graphs.

    The graphs are streamed in the order given. Their labels are used for scoring alone.
    """
    from regraft.adaptation.backtest import backtest, scoring_labels
    from regraft.adaptation.methods import find_method
    from regraft.adaptation.report import html_report
    from regraft.cli.inputs import ranking_note, read_graphs, refuse_overwriting
    from regraft.cli.tables import backtest_table
    from regraft.cli.terminal import progress, show, show_json
    from regraft.files import write_atomically
    from regraft.graphs.objects import graph_name
    from regraft.models.devices import resolve_device
    from regraft.schemas import Settings

    refuse_overwriting(html, [bundle_path, *paths], "--html")
    bundle = _read_bundle(bundle_path)
    source, place = bundle.source, resolve_device(device)
    scored_by = metric or source.metric
    for method in methods:
        find_method(method, source)

    def scorable(graph: "Graph") -> "Graph":
        scoring_labels(graph, len(source.architecture.classes), scored_by)
        return source.architecture.conform(graph)

    graphs = read_graphs(paths, source.architecture.vocabulary, scorable, labels=True)
    domains = [(graph_name(path), graph) for path, graph in zip(paths, graphs, strict=True)]
    if note := ranking_note(source.architecture.classes, scored_by):
        click.echo(note, err=True)
    results = []
    with progress("Backtesting", len(methods) * seeds * len(domains)) as advance:
        for method in methods:
            runs = [
                Settings(method=method, gate=gate, class_mix=class_mix, seed=seed)
                for seed in range(seeds)
            ]
            results.append(
                backtest(source, bundle.version, domains, runs, scored_by, place, advance)
            )
    if as_json:
        show_json(results)
    else:
        show(*map(backtest_table, results))
    if html:
        title = f"Backtest of {bundle_path.stem}"
        write_atomically(html, html_report(results, title).encode(errors="replace"))
        click.echo(f"Wrote {html}.", err=True)


@click.command()
@options.bundle
@click.argument("path", metavar="GRAPH", type=options.GRAPH)
@click.option("--out", type=options.OutputFile(), help="The file.  [default: standard output]")
@click.option(
    "--edge-mask",
    "mask_path",
    type=options.OutputFile(),
    help="Also write how far each edge took part, if the model has an edge mask.",
)
@options.device
@options.allow_class
def predict(
    bundle_path: Path, path: Path, out: Path | None, mask_path: Path | None, device: str
) -> None:
    """Write each node's or graph's id, class and probabilities as CSV."""
    from regraft.cli.inputs import read_graphs, refuse_overwriting
    from regraft.cli.prediction_csv import edge_mask_csv, prediction_csv
    from regraft.files import write_atomically
    from regraft.models.devices import resolve_device

    refuse_overwriting(out, [bundle_path, path])
    refuse_overwriting(mask_path, [bundle_path, path], "--edge-mask")
    if out and mask_path and out.resolve() == mask_path.resolve():
        raise click.UsageError("--out and --edge-mask name the same file")
    bundle = _read_bundle(bundle_path)
    architecture = bundle.source.architecture
    [graph] = read_graphs([path], architecture.vocabulary, architecture.conform)
    classifier = bundle.source.classifier(bundle.version, resolve_device(device))
    text = prediction_csv(graph.ids, architecture.classes, classifier.log_probabilities(graph))
    if mask_path:
        mask = classifier.edge_mask(
            scaled := classifier.scale(graph), graph.edge_index, classifier.profile_for(scaled)
        )
        write_atomically(
            mask_path, edge_mask_csv(graph.node_names[graph.edge_index], mask).encode()
        )
    if out is None:
        click.echo(text.encode(), nl=False)
    else:
        write_atomically(out, text.encode())


def _read_bundle(path: Path) -> "Bundle":
    from regraft.errors import naming
    from regraft.training.bundle import Bundle

    with naming(path):
        return Bundle.from_bytes(path.read_bytes())
