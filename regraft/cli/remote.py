"""The commands that talk to a server: send and status."""

from pathlib import Path
from typing import Literal

import click

from regraft.cli import options


@click.command()
@click.argument("model")
@options.graphs
@options.url
@options.method
@options.gate
def send(
    model: str, paths: tuple[Path, ...], url: str, method: str, gate: Literal["on", "off"]
) -> None:
    """Stream graphs to a server as domains, and wait for each outcome.

    A domain's name is its file's stem. Sending the same files again repeats no work.
    """
    from regraft.cli.inputs import naming, read_graphs
    from regraft.cli.tables import domains_table
    from regraft.cli.terminal import progress, show
    from regraft.clients.http import Client
    from regraft.errors import InvalidInputError, RegraftError
    from regraft.graphs.conform import conform
    from regraft.schemas import Settings, check_name

    names: list[str] = []
    for path in paths:
        with naming(path):
            if path.stem in names:
                raise InvalidInputError(f"an earlier file also makes a domain named {path.stem!r}")
            names.append(check_name("domain", path.stem))
    with Client(url) as client:
        view = client.model(model)
        graphs = read_graphs(
            paths, lambda graph: conform(graph, view.features, view.feature_names, view.directed)
        )
        with progress("Sending", len(graphs)) as advance:
            for name, graph in zip(names, graphs, strict=True):
                client.submit(model, name, graph, Settings(method=method, gate=gate))
                advance()
        domains = []
        with progress("Adapting", len(graphs)) as advance:
            for name in names:
                domains.append(client.wait(model, name))
                advance()
    show(domains_table(domains))
    if failed := [domain.name for domain in domains if domain.status != "done"]:
        raise RegraftError(f"not adapted: {', '.join(failed)}; send again to retry")


@click.command()
@click.argument("model", required=False)
@options.url
@options.as_json
def status(model: str | None, url: str, as_json: bool) -> None:
    """List a server's models, or show one's domains and forgetting."""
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
        show(models_table([view]), "", domains_table(domains), "", forgetting_table(forgetting))
    else:
        show(models_table([view]), "", f"No domain yet. Try: regraft send {model} GRAPH...")
