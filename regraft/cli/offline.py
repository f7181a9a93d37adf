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
@click.option(
    "--learn",
    is_flag=True,
    help="After each graph's turn, learn from the labels that it holds, if any.",
)
@click.option("--selected", is_flag=True, help="Those labels were not drawn at random.")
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
    learn: bool,
    selected: bool,
    as_json: bool,
    device: str,
) -> None:
    """Adapt a bundle to graphs, in the order given, and write the result."""
    if selected and not learn:
        raise click.UsageError("--selected describes the labels that --learn reads; add --learn")
    if learn and method != "auto":
        raise click.UsageError("--learn needs --method auto; no other method learns from labels")
    from regraft.adaptation.stream import Stream
    from regraft.cli.inputs import read_graphs, refuse_overwriting
    from regraft.cli.terminal import progress, show, show_json
    from regraft.cli.turns import take_turn, turns_table
    from regraft.files import write_atomically
    from regraft.graphs.formats.objects import graph_name
    from regraft.models.devices import resolve_device
    from regraft.schemas import Settings
    from regraft.training.bundle import Bundle

    refuse_overwriting(out, paths)
    bundle = _read_bundle(bundle_path)
    architecture = bundle.source.architecture
    graphs = read_graphs(paths, architecture.vocabulary, architecture.conform, labels=learn)
    if learn:
        _warn_if_learnt(bundle, paths)
    stream = Stream(bundle.source, bundle.version, resolve_device(device))
    settings, turns = Settings(method=method, gate=gate, class_mix=class_mix, seed=seed), []
    with progress("Adapting", len(graphs)) as advance:
        for path, graph in zip(paths, graphs, strict=True):
            turns.append(take_turn(stream, graph_name(path), graph, settings, selected))
            advance()
    write_atomically(out, Bundle(bundle.source, stream.version).to_bytes())
    for turn in turns:
        if turn.name != turn.report.name:
            note = f"{turn.name} is taken or is no valid name, so its domain is {turn.report.name}"
            click.echo(f"Note: {note}.", err=True)
    if learn and not any(turn.rerun for turn in turns):
        click.echo("Warning: --learn found no labels in these graphs.", err=True)
    if as_json:
        show_json([turn.fields(method) for turn in turns])
    else:
        show(turns_table(turns), f"Wrote {out}.")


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
@click.option(
    "--labels",
    type=options.Share(),
    default=0.0,
    help="The share of each graph's labels to reveal once it has been scored, such as 0.05 or 5%.",
)
@click.option(
    "--delay", default=0, metavar="PERIODS", help="How many graphs later those labels come."
)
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
    labels: float,
    delay: int,
    html: Path | None,
    as_json: bool,
    device: str,
) -> None:
    """Would adaptation have helped? Backtest on labelled graphs.

    Each graph in turn is scored before it is sent (next) and after (own), beside the frozen model.
    Its labels stay hidden until then, and for good without --labels.
    """
    from regraft.adaptation.backtest import backtest, check_revealing, scoring_labels
    from regraft.adaptation.methods import find_method
    from regraft.adaptation.report import html_report
    from regraft.cli.inputs import idle_labels_note, ranking_note, read_graphs, refuse_overwriting
    from regraft.cli.tables import backtest_table
    from regraft.cli.terminal import progress, show, show_json
    from regraft.files import write_atomically
    from regraft.graphs.formats.objects import graph_name
    from regraft.models.devices import resolve_device
    from regraft.schemas import Settings

    check_revealing(labels, delay, prefix="--")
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
    _warn_if_learnt(bundle, paths)
    if note := ranking_note(source.architecture.classes, scored_by):
        click.echo(note, err=True)
    if labels and (note := idle_labels_note(methods, len(domains), delay)):
        click.echo(note, err=True)
    results = []
    with progress("Backtesting", len(methods) * seeds * len(domains)) as advance:
        for method in methods:
            runs = [
                Settings(method=method, gate=gate, class_mix=class_mix, seed=seed)
                for seed in range(seeds)
            ]
            results.append(
                backtest(
                    source, bundle.version, domains, runs, scored_by, place, advance, labels, delay
                )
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
@click.option(
    "--domain",
    metavar="NAME",
    help="Whose correction to apply, or source for none.  [default: the one that suits the graph]",
)
@options.device
@options.allow_class
def predict(
    bundle_path: Path,
    path: Path,
    out: Path | None,
    mask_path: Path | None,
    domain: str | None,
    device: str,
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
    scaled = classifier.scale(graph)
    profile = classifier.profile_for(scaled) if domain is None else classifier.profile_named(domain)
    text = prediction_csv(graph.ids, architecture.classes, classifier.answer_as(scaled, profile))
    if applied := classifier.domain_of(profile):
        click.echo(f"Applied the correction of the domain {applied}.", err=True)
    if mask_path:
        mask = classifier.edge_mask(scaled, graph.edge_index, profile)
        write_atomically(
            mask_path, edge_mask_csv(graph.node_names[graph.edge_index], mask).encode()
        )
    if out is None:
        click.echo(text.encode(), nl=False)
    else:
        write_atomically(out, text.encode())


def _warn_if_learnt(bundle: "Bundle", paths: tuple[Path, ...]) -> None:
    from regraft.adaptation.backtest import learnt_warnings
    from regraft.graphs.formats.objects import graph_name

    for warning in learnt_warnings(bundle.version, map(graph_name, paths)):
        click.echo(f"Warning: {warning}.", err=True)


def _read_bundle(path: Path) -> "Bundle":
    from regraft.errors import naming
    from regraft.training.bundle import Bundle

    with naming(path):
        return Bundle.from_bytes(path.read_bytes())
