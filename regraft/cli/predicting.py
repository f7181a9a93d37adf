"""``regraft predict`` and ``regraft ask``: predictions as CSV that a spreadsheet opens as data."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from regraft.cli import options
from regraft.files import write_atomically

if TYPE_CHECKING:
    import numpy as np

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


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
    from regraft.cli.inputs import read_bundle, read_graphs, refuse_overwriting
    from regraft.models.devices import resolve_device

    refuse_overwriting(out, [bundle_path, path])
    refuse_overwriting(mask_path, [bundle_path, path], "--edge-mask")
    if out and mask_path and out.resolve() == mask_path.resolve():
        raise click.UsageError("--out and --edge-mask name the same file")
    bundle = read_bundle(bundle_path)
    architecture = bundle.source.architecture
    [graph] = read_graphs([path], architecture.vocabulary, architecture.conform)
    classifier = bundle.source.classifier(bundle.version, resolve_device(device))
    scaled = classifier.scale(graph)
    profile = classifier.profile_for(scaled) if domain is None else classifier.profile_named(domain)
    text = _prediction_csv(graph.ids, architecture.classes, classifier.answer_as(scaled, profile))
    if applied := classifier.domain_of(profile):
        click.echo(f"Applied the correction of the domain {applied}.", err=True)
    if mask_path:
        mask = classifier.edge_mask(scaled, graph.edge_index, profile)
        _write(mask_path, _edge_mask_csv(graph.node_names[graph.edge_index], mask))
    _write(out, text)


@click.command()
@click.argument("model")
@click.argument("path", metavar="GRAPH", type=options.GRAPH)
@click.option("--out", type=options.OutputFile(), help="The CSV to write, or else standard output.")
@click.option("--domain", help="Answer as this domain, or as the source, whatever the graph.")
@click.option("--version", help="A number or an alias, instead of the current version.")
@options.url
def ask(
    model: str, path: Path, out: Path | None, domain: str | None, version: str | None, url: str
) -> None:
    """Have a server predict, and write the CSV that `predict` does.

    An API key is read from REGRAFT_API_KEY.
    """
    import numpy as np

    from regraft.cli.inputs import refuse_overwriting
    from regraft.clients.http import Client

    refuse_overwriting(out, [path])
    with Client(url) as client:
        answer = client.predict(model, path, version=version, domain=domain)
    for warning in answer.warnings:
        click.echo(f"Warning: {path}: {warning}", err=True)
    correction = f"the correction of {answer.domain}" if answer.domain else "no correction"
    click.echo(f"Version {answer.version} answered, with {correction}.", err=True)
    with np.errstate(divide="ignore"):
        text = _prediction_csv(answer.ids, answer.classes, np.log(answer.probabilities))
    _write(out, text)


def _prediction_csv(ids: "np.ndarray", classes: Sequence[str], log_p: "np.ndarray") -> str:
    import numpy as np

    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["id", "class", *(f"p_{name}" for name in classes)])
    names = [_inert(name) for name in classes]
    for node, label, row in zip(ids.tolist(), log_p.argmax(axis=1), np.exp(log_p), strict=True):
        writer.writerow([_inert(str(node)), names[label], *map(str, row)])
    return text.getvalue()


def _edge_mask_csv(ends: "np.ndarray", mask: "np.ndarray") -> str:
    """``ends`` are ``[2, E]`` node ids."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["source", "target", "mask"])
    sources, targets = ([_inert(str(node)) for node in side] for side in ends.tolist())
    writer.writerows(zip(sources, targets, map(str, mask), strict=True))
    return text.getvalue()


def _inert(cell: str) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def _write(out: Path | None, text: str) -> None:
    if out is None:
        click.echo(text.encode(), nl=False)
    else:
        write_atomically(out, text.encode())
