"""``regraft adapt`` and ``regraft evaluate``: a bundle on a stream of graphs, with no server."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from regraft.cli import layout_options, options

if TYPE_CHECKING:
    from rich.console import Group

    from regraft.adaptation.stream import Stream
    from regraft.graphs.graph import Graph
    from regraft.schemas import Measured, Metric, Settings, StepReport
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
    help="After adapting to each graph, learn from the labels that it holds, if any.",
)
@click.option("--selected", is_flag=True, help="Those labels were not drawn at random.")
@options.as_json
@options.device
@options.allow_class
@layout_options.of_later_graphs(labels=True)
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
    reading: dict[str, Any],
) -> None:
    """Adapt a bundle to graphs, in the order given, and write the result."""
    if selected and not learn:
        raise click.UsageError("--selected describes the labels that --learn reads; add --learn")
    if learn and method != "auto":
        raise click.UsageError("--learn needs --method auto; no other method learns from labels")
    from regraft.adaptation.stream import Stream
    from regraft.cli.inputs import read_bundle, read_stream, refuse_overwriting
    from regraft.cli.terminal import progress, show, show_json
    from regraft.files import write_atomically
    from regraft.models.devices import resolve_device
    from regraft.schemas import Settings
    from regraft.training.bundle import Bundle

    refuse_overwriting(out, paths)
    bundle = read_bundle(bundle_path)
    architecture = bundle.source.architecture
    domains = read_stream(
        paths, architecture.vocabulary, architecture.conform, reading, labels=learn
    )
    if learn:
        _warn_if_learnt(bundle, [domain.name for domain in domains])
    stream = Stream(bundle.source, bundle.version, resolve_device(device))
    settings, results = Settings(method=method, gate=gate, class_mix=class_mix, seed=seed), []
    with progress("Adapting", len(domains)) as advance:
        for domain in domains:
            results.append(_run_domain(stream, domain.name, domain.graph, settings, selected))
            advance()
    write_atomically(out, Bundle(bundle.source, stream.version).to_bytes())
    for result in results:
        if result.name != result.report.name:
            note = (
                f"{result.name} is taken or is no valid name, so its domain is {result.report.name}"
            )
            click.echo(f"Note: {note}.", err=True)
    if learn and not any(result.rerun for result in results):
        click.echo("Warning: --learn found no labels in these graphs.", err=True)
    if as_json:
        show_json([result.fields(method) for result in results])
    else:
        show(_results_table(results), f"Wrote {out}.")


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
@layout_options.of_later_graphs(labels=True)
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
    reading: dict[str, Any],
) -> None:
    """Would adaptation have helped? Backtest on labelled graphs.

    Each graph in turn is scored before it is sent (next) and after (own), beside the frozen model.
    Its labels stay hidden until then, and for good without --labels.
    """
    from regraft.adaptation.backtest import backtest, check_revealing, scoring_labels
    from regraft.adaptation.methods import find_method
    from regraft.adaptation.report import html_report
    from regraft.cli.inputs import (
        idle_labels_note,
        ranking_note,
        read_bundle,
        read_stream,
        refuse_overwriting,
    )
    from regraft.cli.tables import backtest_table
    from regraft.cli.terminal import progress, show, show_json
    from regraft.files import write_atomically
    from regraft.models.devices import resolve_device
    from regraft.schemas import Settings

    check_revealing(labels, delay, prefix="--")
    refuse_overwriting(html, [bundle_path, *paths], "--html")
    bundle = read_bundle(bundle_path)
    source, place = bundle.source, resolve_device(device)
    scored_by = metric or source.metric
    for method in methods:
        find_method(method, source)

    def scorable(graph: "Graph") -> "Graph":
        graph = source.architecture.conform(graph)
        scoring_labels(graph, len(source.architecture.classes), scored_by)
        return graph

    vocabulary = source.architecture.vocabulary
    found = read_stream(paths, vocabulary, scorable, reading, labels=True, scored_by=scored_by)
    domains = [(domain.name, domain.graph) for domain in found]
    _warn_if_learnt(bundle, [name for name, _ in domains])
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


@dataclass(frozen=True)
class _DomainResult:
    name: str  # the graph's, which its domain has too if that will do
    report: "StepReport"
    measured: "Measured | None" = None
    measured_selected: "Measured | None" = None
    rerun: "StepReport | None" = None

    def fields(self, method: str) -> dict[str, object]:
        about = {"name": self.name, "domain": self.report.name, "method": method}
        report = {key: value for key, value in self.report if key != "name"}
        late = {key: getattr(self, key) for key in ("measured", "measured_selected", "rerun")}
        return about | report | late


def _run_domain(
    stream: "Stream", name: str, graph: "Graph", settings: "Settings", selected: bool
) -> _DomainResult:
    """Adapt to the graph. If it holds labels, they then score that run and are learnt from."""
    import numpy as np

    from regraft.graphs.graph import NO_LABEL
    from regraft.memory.labelled import Labels

    report = stream.advance(graph, settings, stream.usable_name(name)).report
    if graph.y is None or (graph.y == NO_LABEL).all():
        return _DomainResult(name, report)
    labels = Labels(graph.of_items(graph.y), np.full(graph.num_items, selected))
    stream.set_labels(None, labels.linked_by(graph))
    held, metric = stream.held(), stream.source.metric
    measured = held.measured(metric), held.measured(metric, selected=True)
    return _DomainResult(name, report, *measured, stream.rerun().report)


def _results_table(results: Sequence[_DomainResult]) -> "Group":
    from rich.console import Group

    from regraft.cli.tables import percent, steps_table, table
    from regraft.schemas import metric_name

    steps = steps_table([(result.name, result.report) for result in results])
    rows, metric = [], ""
    for result in results:
        if result.rerun and (measured := result.measured or result.measured_selected):
            # Selected labels are no evidence, so their scores are not shown.
            scores = (measured.before, measured.after) if result.measured else (None, None)
            decision = result.rerun.decision
            rows.append((result.name, measured.labels, *map(percent, scores), decision))
            metric = metric_name(measured.metric)
    if not rows:
        return steps
    return Group(
        steps,
        f"\nEach graph's labels gave these scores ({metric} in percent) before being learnt from.",
        table(("domain", "labels", "on arrival", "after adapting", "rerun"), rows),
    )


def _warn_if_learnt(bundle: "Bundle", names: list[str]) -> None:
    from regraft.adaptation.backtest import learnt_warnings

    for warning in learnt_warnings(bundle.version, names):
        click.echo(f"Warning: {warning}.", err=True)
