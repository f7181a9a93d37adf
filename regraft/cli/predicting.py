"""``regraft predict`` and ``regraft ask``: predictions as CSV that a spreadsheet opens as data."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from regraft.cli import options
from regraft.files import write_atomically
from regraft.graphs.spreadsheets import csv_text, inert

if TYPE_CHECKING:
    import numpy as np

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
def predict(
    bundle_path: Path,
    path: Path,
    out: Path | None,
    mask_path: Path | None,
    domain: str | None,
    calibrated: bool,
    coverage: float | None,
    device: str,
) -> None:
    """Write each node's or graph's id, class and probabilities as CSV."""
    from regraft.api.model import Model
    from regraft.cli.inputs import read_bundle, read_graphs, refuse_overwriting
    from regraft.models.devices import resolve_device

    refuse_overwriting(out, [bundle_path, path])
    refuse_overwriting(mask_path, [bundle_path, path], "--edge-mask")
    if out and mask_path and out.resolve() == mask_path.resolve():
        raise click.UsageError("--out and --edge-mask name the same file")
    bundle = read_bundle(bundle_path)
    architecture = bundle.source.architecture
    [graph] = read_graphs([path], architecture.vocabulary, architecture.conform)
    model = Model(bundle, resolve_device(device))
    found = model.predict(
        graph, edge_mask=bool(mask_path), domain=domain, calibrated=calibrated, coverage=coverage
    )
    for warning in found.warnings[len(graph.warnings) :]:
        click.echo(f"Warning: {warning}", err=True)
    if found.domain:
        click.echo(f"Applied the correction of the domain {found.domain}.", err=True)
    if (mask := found.edge_mask) is not None:
        _write(mask_path, _edge_mask_csv(graph.node_names[graph.edge_index], mask))
    _write(out, _prediction_csv(found))


@click.command()
@click.argument("model")
@click.argument("path", metavar="GRAPH", type=options.GRAPH)
@click.option("--out", type=options.OutputFile(), help="The CSV to write, or else standard output.")
@click.option("--domain", help="Answer as this domain, or as the source, whatever the graph.")
@click.option("--version", help="A number or an alias, instead of the current version.")
@_calibrated
@_coverage
@options.url
def ask(
    model: str,
    path: Path,
    out: Path | None,
    domain: str | None,
    version: str | None,
    calibrated: bool,
    coverage: float | None,
    url: str,
) -> None:
    """Have a server predict, and write the CSV that `predict` does.

    An API key is read from REGRAFT_API_KEY.
    """
    from regraft.cli.inputs import refuse_overwriting
    from regraft.clients.http import Client

    refuse_overwriting(out, [path])
    with Client(url) as client:
        answer = client.predict(
            model, path, version=version, domain=domain, calibrated=calibrated, coverage=coverage
        )
    for warning in answer.warnings:
        click.echo(f"Warning: {path}: {warning}", err=True)
    correction = f"the correction of {answer.domain}" if answer.domain else "no correction"
    click.echo(f"Version {answer.version} answered, with {correction}.", err=True)
    _write(out, _prediction_csv(answer))


def _prediction_csv(found: "Predictions") -> str:
    names, sets = [inert(name) for name in found.classes], [[inert(s)] for s in found.named_sets()]
    answers = zip(found.ids.tolist(), found.labels, found.probabilities, strict=True)
    return csv_text(
        ["id", "class", *(f"p_{name}" for name in found.classes), *["set"] * bool(sets)],
        (
            [inert(str(node)), names[label], *map(str, row), *(sets[at] if sets else ())]
            for at, (node, label, row) in enumerate(answers)
        ),
    )


def _edge_mask_csv(ends: "np.ndarray", mask: "np.ndarray") -> str:
    """``ends`` are ``[2, E]`` node ids."""
    sources, targets = ([inert(str(node)) for node in side] for side in ends.tolist())
    return csv_text(
        ["source", "target", "mask"], zip(sources, targets, map(str, mask), strict=True)
    )


def _write(out: Path | None, text: str) -> None:
    if out is None:
        click.echo(text.encode(), nl=False)
    else:
        write_atomically(out, text.encode())
