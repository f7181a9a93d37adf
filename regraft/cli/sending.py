"""Streaming files to a server."""

import time
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import click

from regraft.cli.inputs import read_graphs
from regraft.cli.terminal import progress
from regraft.clients.http import Client
from regraft.errors import BusyError, InvalidInputError, naming
from regraft.graphs.conform import conform, for_task
from regraft.graphs.formats.objects import graph_name
from regraft.graphs.graph import Graph
from regraft.graphs.vocabulary import Vocabulary
from regraft.schemas import Domain, Settings, check_name

_BUSY_SECONDS = 2


def checked_domains(
    client: Client, model: str, paths: Sequence[Path], settings: Settings
) -> dict[str, Graph]:
    """Graphs by name. Whatever the server would refuse is found before anything is sent."""
    view, domains = client.model(model), {}
    graphs = read_graphs(
        paths,
        Vocabulary.of(view),
        lambda g: conform(for_task(g, view.task), view.features, view.feature_names, view.directed),
    )
    for path, graph in zip(paths, graphs, strict=True):
        with naming(path):
            if (name := check_name("domain", graph_name(path))) in domains:
                raise InvalidInputError(f"an earlier graph also makes a domain named {name!r}")
        domains[name] = graph
    for known in client.domains(model):
        if known.name in domains:
            known.require_same(domains[known.name].digest(), settings)
    return domains


def outcomes(
    client: Client, model: str, domains: dict[str, Graph], settings: Settings
) -> list[Domain]:
    ended = []
    try:
        with progress("Sending", len(domains)) as advance:
            for name, graph in domains.items():
                _submit_when_there_is_room(client, model, name, graph, settings)
                advance()
        with progress("Waiting for the server's worker", len(domains)) as advance:
            for name in domains:
                ended.append(client.wait(model, name))
                advance()
    except KeyboardInterrupt:
        click.echo(f"What was sent stays queued; see `regraft status {model}`.", err=True)
        raise
    return ended


def _submit_when_there_is_room(
    client: Client, model: str, name: str, graph: Graph, settings: Settings
) -> None:
    for attempt in count():
        try:
            client.submit(model, name, graph, **dict(settings))
            return
        except BusyError as fault:
            if not attempt:
                click.echo(f"Waiting to send {name}: {fault}.", err=True)
            time.sleep(_BUSY_SECONDS)
