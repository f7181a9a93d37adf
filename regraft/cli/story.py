"""What the demo does and says. Every figure comes from the running server."""

import json
import shlex
import sys
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch

from regraft.cli.tables import forgetting_table, percent, points
from regraft.cli.terminal import progress, show
from regraft.clients.http import Client
from regraft.diagnostics.scores import change
from regraft.errors import RegraftError
from regraft.graphs.csbm import drifting_stream
from regraft.graphs.graph import Graph
from regraft.schemas import SOURCE, Domain, Measured
from regraft.training.fit import FitSettings, fit

_MODEL = "demo"
_COPY = "demo-unchecked"


def tell(client: Client, device: torch.device) -> Graph:
    """Returns the last domain."""
    domains = drifting_stream()
    source = domains.pop(SOURCE)
    with progress("Fitting"):
        bundle = fit([source], FitSettings(), device)
    client.upload(_MODEL, bundle)
    show(
        f"Fitted a model on a generated graph of {source.num_nodes} nodes. It should be "
        f"about {bundle.source.calibration.summary.accuracy:.0%} accurate on others like it.",
        "Each domain now arrives without labels. They come afterwards, only to score the outcome.",
    )
    for name, graph in domains.items():
        domain, measured = _run(client, _MODEL, name, graph)
        _describe(domain, measured)
        if (
            domain.decision == "kept"
            and domain.candidates
            and domain.shift
            and domain.shift.shifted
        ):
            _try_unchecked(client, domain, graph)
    show("", forgetting_table(client.forgetting(_MODEL)))
    return graph


def invite(url: str, graph: Graph, path: Path) -> None:
    sample = graph.subgraph(np.unique(graph.edge_index[:, :3]))
    document = {"x": sample.x.tolist(), "edge_index": sample.edge_index.tolist()}
    path.write_text(json.dumps(document), encoding="utf-8")
    program = Path(sys.executable).with_name("regraft")
    click.echo(
        f"\nStill serving, with a dashboard at {url}. Ctrl-C stops it.\n"
        "In another terminal, try:\n\n"
        f"curl -H 'Content-Type: application/json' --data-binary {shlex.quote(f'@{path}')} "
        f"{url}/v1/models/{_MODEL}/predict\n"
        f"{shlex.quote(str(program)) if program.exists() else 'regraft'} status {_MODEL} "
        f"--url {url}"
    )


def _run(
    client: Client, model: str, name: str, graph: Graph, **settings: Any
) -> tuple[Domain, Measured]:
    assert graph.y is not None
    with progress(f"Adapting to {name}"):
        client.submit(model, name, graph, **settings)
        client.wait(model, name)
    domain = client.add_labels(model, name, graph.y)
    if domain.measured is None:
        raise RegraftError(f"the domain {name} failed: {domain.error}")
    return domain, domain.measured


def _describe(domain: Domain, measured: Measured) -> None:
    shift = domain.shift
    assert shift is not None
    verdict = "shifted" if shift.shifted else "no shift found"
    adapted = domain.decision == "adapted"
    outcome = _change(measured) if adapted else f"accuracy stays at {percent(measured.after)}%"
    show(
        f"\n{domain.name}",
        f"  Ŵ1 is {shift.w1:.2f}, against {shift.w1_baseline:.2f} for the source: {verdict}.",
        f"  {'Adapted, as' if adapted else 'Kept'} version {domain.version}. {domain.reason}",
        f"  Late labels: {outcome}.",
    )


def _try_unchecked(client: Client, domain: Domain, graph: Graph) -> None:
    assert domain.parent is not None
    client.upload(_COPY, client.download(_MODEL, version=domain.parent))
    _, measured = _run(client, _COPY, domain.name, graph, method="gconda", gate="off")
    client.remove(_COPY)
    show(f"  On a copy, by Gconda with the gate off: {_change(measured)}.")


def _change(measured: Measured) -> str:
    gain = points(change(measured.before, measured.after))
    return f"accuracy went from {percent(measured.before)}% to {percent(measured.after)}% ({gain})"
