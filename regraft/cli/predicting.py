"""``regraft predict`` and ``regraft ask``: predictions as CSV that a spreadsheet opens as data."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from regraft.cli import layout_options, options
from regraft.files import write_atomically
from regraft.graphs.spreadsheets import csv_text, inert

if TYPE_CHECKING:
    import numpy as np

    from regraft.cli.inputs import Domain
    from regraft.graphs.predictions import Predictions

_calibrated = click.option("--calibrated", is_flag=True, help="Write calibrated probabilities.")
_coverage = click.option(
    "--coverage",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="Also write sets of classes that hold the true one about this often, such as 0.9.",
)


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
@_calibrated
@_coverage
@options.device
@options.allow_class
@layout_options.of_later_graphs(labels=False)
def predict(
    bundle_path: Path,
    path: Path,
    out: Path | None,
    mask_path: Path | None,
    domain: str | None,
    calibrated: bool,
    coverage: float | None,
    device: str,
    reading: dict[str, Any],
) -> None:
    """Write each node's or graph's id, class and probabilities as CSV."""
    from regraft.api.model import Model
    from regraft.cli.inputs import read_bundle, read_stream, refuse_overwriting, warn
    from regraft.models.devices import resolve_device

    refuse_overwriting(out, [bundle_path, path])
    refuse_overwriting(mask_path, [bundle_path, path], "--edge-mask")
    if out and mask_path and out.resolve() == mask_path.resolve():
        raise click.UsageError("--out and --edge-mask name the same file")
    bundle = read_bundle(bundle_path)
    architecture = bundle.source.architecture
    parts = read_stream(
        [path], architecture.vocabulary, architecture.conform, reading, with_source=True
    )
    model = Model(bundle, resolve_device(device))
    answers = [
        model.predict(
            part.graph,
            edge_mask=bool(mask_path),
            domain=domain,
            calibrated=calibrated,
            coverage=coverage,
        )
        for part in parts
    ]
    warn(None, _new_warnings(parts, answers))
    for name in dict.fromkeys(found.domain for found in answers if found.domain):
        click.echo(f"Applied the correction of the domain {name}.", err=True)
    if masks := [found.edge_mask for found in answers if found.edge_mask is not None]:
        _write(mask_path, _edge_mask_csv(parts, masks))
    _write(out, _prediction_csv(parts, answers))


@click.command()
@click.argument("model")
@click.argument("path", metavar="GRAPH", type=options.GRAPH)
@click.option("--out", type=options.OutputFile(), help="The CSV to write, or else standard output.")
@click.option("--domain", help="Answer as this domain, or as the source, whatever the graph.")
@click.option("--version", help="A number or an alias, instead of the current version.")
@_calibrated
@_coverage
@options.url
@layout_options.of_later_graphs(labels=False)
def ask(
    model: str,
    path: Path,
    out: Path | None,
    domain: str | None,
    version: str | None,
    calibrated: bool,
    coverage: float | None,
    url: str,
    reading: dict[str, Any],
) -> None:
    """Have a server predict, and write the CSV that `predict` does.

    An API key is read from REGRAFT_API_KEY.
    """
    from regraft.cli.inputs import read_stream, refuse_overwriting, warn
    from regraft.clients.http import Client
    from regraft.graphs.vocabulary import Vocabulary

    refuse_overwriting(out, [path])
    with Client(url) as client:
        vocabulary = Vocabulary.of(client.model(model))
        parts = read_stream([path], vocabulary, lambda graph: graph, reading, with_source=True)
        answers = [
            client.predict(
                model,
                part.graph,
                version=version,
                domain=domain,
                calibrated=calibrated,
                coverage=coverage,
            )
            for part in parts
        ]
    warn(path, _new_warnings(parts, answers))
    for number, name in dict.fromkeys((answer.version, answer.domain) for answer in answers):
        correction = f"the correction of {name}" if name else "no correction"
        click.echo(f"Version {number} answered, with {correction}.", err=True)
    _write(out, _prediction_csv(parts, answers))


def _new_warnings(parts: Sequence["Domain"], answers: Sequence["Predictions"]) -> list[str]:
    shown = {warning for part in parts for warning in part.graph.warnings}
    return [warning for found in answers for warning in found.warnings if warning not in shown]


def _prediction_csv(parts: Sequence["Domain"], answers: Sequence["Predictions"]) -> str:
    first = answers[0]
    titles = ["id", "class", *(f"p_{name}" for name in first.classes)]
    titles += ["set"] * (first.sets is not None) + ["period"] * parts[0].is_period
    pairs = zip(parts, answers, strict=True)
    return csv_text(titles, (row for part, found in pairs for row in _rows(part, found)))


def _rows(part: "Domain", found: "Predictions") -> Iterator[list[str]]:
    """A period's earlier neighbours have their rows in their own periods."""
    names, sets = [inert(name) for name in found.classes], [[inert(s)] for s in found.named_sets()]
    mask, period = part.graph.predict_mask if part.is_period else None, [part.name] * part.is_period
    answers = zip(found.ids.tolist(), found.labels, found.probabilities, strict=True)
    for at, (node, label, row) in enumerate(answers):
        if mask is None or mask[at]:
            yield [
                inert(str(node)),
                names[label],
                *map(str, row),
                *(sets[at] if sets else ()),
                *period,
            ]


def _edge_mask_csv(parts: Sequence["Domain"], masks: Sequence["np.ndarray"]) -> str:
    rows = (
        [*(inert(str(node)) for node in ends), str(value), *[name] * is_period]
        for (_, name, graph, is_period), mask in zip(parts, masks, strict=True)
        for ends, value in zip(graph.node_names[graph.edge_index].T.tolist(), mask, strict=True)
    )
    return csv_text(["source", "target", "mask", *["period"] * parts[0].is_period], rows)


def _write(out: Path | None, text: str) -> None:
    if out is None:
        click.echo(text.encode(), nl=False)
    else:
        write_atomically(out, text.encode())
