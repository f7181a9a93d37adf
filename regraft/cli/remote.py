"""The commands that give a server graphs and read its state: send, ask and status."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from regraft.cli import options

if TYPE_CHECKING:
    from regraft.schemas import Domain


@click.command()
@click.argument("model")
@options.graphs
@options.url
@options.method
@options.gate
@options.class_mix
def send(
    model: str,
    paths: tuple[Path, ...],
    url: str,
    method: str,
    gate: Literal["on", "off"],
    class_mix: str,
) -> None:
    """Stream graphs to a server as domains, and wait for each outcome.

    A domain's name is its file's stem or its folder's name. Sending the same graphs again repeats
    no work. An API key is read from REGRAFT_API_KEY.
    """
    from regraft.cli.sending import checked_domains, outcomes
    from regraft.cli.tables import domains_table
    from regraft.cli.terminal import show
    from regraft.clients.http import Client
    from regraft.errors import RegraftError
    from regraft.schemas import Settings

    settings = Settings(method=method, gate=gate, class_mix=class_mix)
    with Client(url, retries=0) as client:  # a full queue is waited for, and told of at once
        domains = outcomes(client, model, checked_domains(client, model, paths, settings), settings)
        show(domains_table(domains), f"Version {client.model(model).version} is serving.")
    if failed := [domain.name for domain in domains if domain.status != "done"]:
        raise RegraftError(f"not adapted: {', '.join(failed)}; send again to retry")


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
    from regraft.cli.prediction_csv import prediction_csv
    from regraft.clients.http import Client
    from regraft.files import write_atomically

    refuse_overwriting(out, [path])
    with Client(url) as client:
        answer = client.predict(model, path, version=version, domain=domain)
    for warning in answer.warnings:
        click.echo(f"Warning: {path}: {warning}", err=True)
    correction = f"the correction of {answer.domain}" if answer.domain else "no correction"
    click.echo(f"Version {answer.version} answered, with {correction}.", err=True)
    with np.errstate(divide="ignore"):
        text = prediction_csv(answer.ids, answer.classes, np.log(answer.probabilities))
    if out is None:
        click.echo(text.encode(), nl=False)
    else:
        write_atomically(out, text.encode())


@click.command()
@click.argument("model", required=False)
@options.url
@options.as_json
def status(model: str | None, url: str, as_json: bool) -> None:
    """List a server's models, or show one's domains and forgetting.

    An API key is read from REGRAFT_API_KEY.
    """
    from regraft.cli.tables import domains_table, forgetting_table, models_table
    from regraft.cli.terminal import show, show_json
    from regraft.clients.http import Client

    with Client(url) as client:
        if model is None:
            models = list(client.models())
            if as_json:
                show_json({"models": models})
            else:
                show(models_table(models) if models else "The server holds no model yet.")
            return
        view, domains = client.model(model), list(client.domains(model))
        forgetting = client.forgetting(model)
    if as_json:
        show_json({"model": view, "domains": domains, "forgetting": forgetting})
    elif domains:
        show(models_table([view]), "", domains_table(domains), *_rerun_notes(domains))
        show("", forgetting_table(forgetting))
    else:
        show(models_table([view]), "", f"No domain yet. Try: regraft send {model} GRAPH...")


def _rerun_notes(domains: Sequence["Domain"]) -> Iterator[str]:
    for domain in domains:
        if domain.measured and domain.earlier_runs:
            scored = domain.measured.version
            yield f"Note: {domain.name}: labels score only its first run, with version {scored}."
        if domain.status == "done" and domain.error:
            yield f"Note: {domain.name}: its last rerun failed: {domain.error}"
