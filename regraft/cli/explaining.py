"""``regraft explain`` and ``regraft embed``: why an answer was given, and the hidden vectors."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from regraft.cli import options
from regraft.explanation.schemas import MOST_TOP, USUAL_TOP, EdgeEffect, Effect, Explanation
from regraft.files import write_atomically
from regraft.graphs.spreadsheets import csv_text, inert

if TYPE_CHECKING:
    from regraft.api.model import Model
    from regraft.explanation.embeddings import Embeddings
    from regraft.graphs.graph import Graph

_COLUMNS = (
    *("kind", "node", "target", "type", "feature", "value", "baseline"),
    *("effect", "probability_without", "exact"),
)

_graph = click.argument("path", metavar="GRAPH", type=options.GRAPH)
_domain = click.option(
    "--domain",
    metavar="NAME",
    help="Whose correction to apply, or source for none.  [default: the one that suits the graph]",
)


@click.command()
@options.bundle
@_graph
@click.option(
    "--node",
    required=True,
    metavar="ID",
    help="Its id, or its row if there are no ids. For a model of whole graphs, a graph's.",
)
@click.option(
    "--top",
    type=click.IntRange(1, MOST_TOP),
    default=USUAL_TOP,
    help="How many features, edges and neighbours to list.",
)
@click.option("--out", type=options.OutputFile(), help="The file.  [default: standard output]")
@click.option("--json", "as_json", is_flag=True, help="Write JSON instead of CSV.")
@_domain
@options.device
@options.allow_class
def explain(
    bundle_path: Path,
    path: Path,
    node: str,
    top: int,
    out: Path | None,
    as_json: bool,
    domain: str | None,
    device: str,
) -> None:
    """Write the features, edges and neighbours that decided one answer as CSV.

    An input's effect is how far the class's log-odds fall without it.
    """
    model, graph = _opened(bundle_path, path, out, device)
    found = model.explain(graph, node, domain=domain, top=top)
    _tell(found.warnings[len(graph.warnings) :], found.domain)
    click.echo(_summary(found), err=True)
    text = f"{found.model_dump_json(indent=2)}\n" if as_json else _explanation_csv(found)
    _write(out, text.encode())


@click.command()
@options.bundle
@_graph
@click.option(
    "--out", type=options.OutputFile(), help="A .csv or .npz.  [default: standard output]"
)
@_domain
@options.device
@options.allow_class
def embed(bundle_path: Path, path: Path, out: Path | None, domain: str | None, device: str) -> None:
    """Write each node's or graph's id and hidden vector, as CSV or as .npz."""
    model, graph = _opened(bundle_path, path, out, device)
    found = model.embed(graph, domain=domain)
    _tell(found.warnings[len(graph.warnings) :], found.domain)
    is_npz = out is not None and out.suffix.lower() == ".npz"
    _write(out, _embedding_npz(found, graph.unit) if is_npz else _embedding_csv(found).encode())


def _opened(
    bundle_path: Path, path: Path, out: Path | None, device: str
) -> tuple["Model", "Graph"]:
    from regraft.api.model import Model
    from regraft.cli.inputs import read_bundle, read_graphs, refuse_overwriting
    from regraft.models.devices import resolve_device

    refuse_overwriting(out, [bundle_path, path])
    bundle = read_bundle(bundle_path)
    architecture = bundle.source.architecture
    [graph] = read_graphs([path], architecture.vocabulary, architecture.conform)
    return Model(bundle, resolve_device(device)), graph


def _tell(warnings: Sequence[str], domain: str | None) -> None:
    for warning in warnings:
        click.echo(f"Warning: {warning}", err=True)
    if domain:
        click.echo(f"Applied the correction of the domain {domain}.", err=True)


def _summary(found: Explanation) -> str:
    said = f"The {found.unit} {found.id!r} gets the class {found.label!r}"
    said += f", with a probability of {found.probability:.3f}."
    if not found.has_estimates:
        return said
    return f"{said} Effects that are not exact come from the nearest {found.basis.nodes} nodes."


def _explanation_csv(found: Explanation) -> str:
    def cells(one: Effect, own: dict[str, object]) -> Iterator[str]:
        fields = dict(one) | own | {"effect": round(one.effect, 4)}
        fields |= {"probability_without": round(one.probability_without, 4)}
        for value in map(fields.get, _COLUMNS):
            yield "" if value is None else inert(value) if isinstance(value, str) else str(value)

    rows = []
    own: dict[str, object]
    for one in found.inputs():
        if isinstance(one, EdgeEffect):
            own = {"kind": "edge", "node": one.source, "value": _edge_values(one)}
        else:
            own = {"kind": "feature", "feature": one.name or f"x[{one.column}]"}
        rows.append(cells(one, own))
    rows += [cells(one, {"kind": "neighbour"}) for one in found.neighbours]
    return csv_text(_COLUMNS, rows)


def _edge_values(edge: EdgeEffect) -> str:
    values = [*edge.features.items(), *[("weight", edge.weight)] * (edge.weight is not None)]
    return "; ".join(f"{name}: {'missing' if value is None else value}" for name, value in values)


def _embedding_csv(found: "Embeddings") -> str:
    rows = zip(found.ids.tolist(), found.embeddings, strict=True)
    return csv_text(
        ["id", *found.columns], ([inert(str(one)), *map(str, vector)] for one, vector in rows)
    )


def _embedding_npz(found: "Embeddings", unit: str) -> bytes:
    from regraft.graphs.formats.archives import write_arrays
    from regraft.graphs.formats.npz import storable_ids

    return write_arrays({"embeddings": found.embeddings, f"{unit}_ids": storable_ids(found.ids)})


def _write(out: Path | None, data: bytes) -> None:
    if out is None:
        click.echo(data, nl=False)
    else:
        write_atomically(out, data)
