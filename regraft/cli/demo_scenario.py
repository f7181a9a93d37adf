"""What the demo does and says. Every figure comes from the running server."""

import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import torch
from rich.padding import Padding

from regraft.cli.tables import percent
from regraft.cli.terminal import progress, show
from regraft.clients.http import Client
from regraft.errors import RegraftError
from regraft.graphs.csbm import BlockModel
from regraft.graphs.graph import Graph
from regraft.schemas import Domain
from regraft.tasks.metrics import accuracy
from regraft.training.fit import FitSettings, fit

_MODEL = "demo"
_CLASSES = ("personal", "student", "business", "trader")
_AUDITED = 300


def run(client: Client, device: torch.device) -> Graph:
    """Returns the last month's graph."""
    rng = np.random.default_rng(0)
    world = BlockModel.random(rng, len(_CLASSES), features=16, signal=1.8)

    def accounts(drift: float, traders_as: str = "trader") -> Graph:
        graph = world.translated(drift).sample(rng)
        assert graph.y is not None
        y = np.where(graph.y == _CLASSES.index("trader"), _CLASSES.index(traders_as), graph.y)
        return replace(graph, y=y, class_names=_CLASSES)

    source = accounts(drift=0)
    with progress("Fitting"):
        bundle = fit([source], FitSettings(), device)
    client.upload(_MODEL, bundle)
    show(
        f"Fitted a model to tell {len(_CLASSES)} kinds of account apart, in a generated graph of "
        f"{source.num_nodes:,}. It should be {bundle.source.calibration.summary.accuracy:.0%} "
        "accurate.",
        "Each month is scored before it is sent (next), beside the frozen model. "
        "It is then sent without labels.",
    )

    show("\n1. The features drift, and go on drifting.")
    _send(client, "january", accounts(drift=0.45))
    _send(client, "february", accounts(drift=0.54))

    show("\n2. Traders now count as businesses. The graph looks the same, so only labels can tell.")
    march, april, may = (accounts(drift=0.54, traders_as="business") for _ in range(3))
    _send(client, "march", march)
    _audit(client, "march", march, rng)
    _verdict(client)

    show(
        "\n3. The model learns from late labels. They count for more once later ones bear them out."
    )
    _rerun(client, "march")
    _send(client, "april", april)
    _audit(client, "april", april, rng)
    _rerun(client, "april")
    _send(client, "may", may)
    _audit(client, "may", may, rng)
    _verdict(client)
    return may


def suggest_commands(url: str, graph: Graph, path: Path) -> None:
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


def _send(client: Client, name: str, graph: Graph) -> None:
    assert graph.y is not None
    frozen, served = client.predict(_MODEL, graph, version=0), client.predict(_MODEL, graph)
    correction = f", with the correction of {served.domain}" if served.domain else ""
    show(
        f"  {name:<9} frozen {percent(accuracy(frozen.labels, graph.y))}%, "
        f"next {percent(accuracy(served.labels, graph.y))}%{correction}."
    )
    with progress(f"Adapting to {name}"):
        client.submit(_MODEL, name, graph)
        domain = _done(client, name)
    assert domain.estimated_accuracy_after is not None
    _say(
        f"Sent: {_outcome(domain)}. It is "
        f"{percent(accuracy(client.predict(_MODEL, graph).labels, graph.y))}% accurate on {name}"
        # An estimate gives no credit for what was learnt from labels.
        + (
            "."
            if domain.experts
            else f", and estimates {domain.estimated_accuracy_after.value:.0%}."
        )
    )


def _audit(client: Client, name: str, graph: Graph, rng: np.random.Generator) -> None:
    assert graph.y is not None
    drawn = rng.choice(graph.num_nodes, _AUDITED, replace=False)
    measured = client.add_labels(_MODEL, name, graph.y[drawn], ids=drawn).measured
    assert measured is not None
    _say(
        f"Late labels come for {measured.labels} accounts, and measure {percent(measured.after)}%."
    )


def _rerun(client: Client, name: str) -> None:
    with progress(f"Learning from the labels of {name}"):
        client.rerun(_MODEL, name)
        domain = _done(client, name)
    _say(f"Rerun of {name} with its labels: {_outcome(domain)}.")


def _verdict(client: Client) -> None:
    verdict = next(client.statuses()).findings[0]
    why = "" if verdict.level == "well" else f" {verdict.message}"
    _say(f"Status: {verdict.level}.{why}")


def _done(client: Client, name: str) -> Domain:
    domain = client.wait(_MODEL, name)
    if domain.status != "done" or domain.error:
        raise RegraftError(f"the domain {name} did not end well: {domain.error or domain.status}")
    return domain


def _outcome(domain: Domain) -> str:
    return f"{'adapted, as' if domain.decision == 'adapted' else 'kept'} version {domain.version}"


def _say(sentence: str) -> None:
    show(Padding.indent(sentence, 12))
