"""``regraft explain`` and ``regraft embed``: why an answer was given, and the hidden vectors."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from regraft.cli import layout_options, options
from regraft.explanation.schemas import MOST_TOP, USUAL_TOP, EdgeEffect, Effect, Explanation
from regraft.files import write_atomically
from regraft.graphs.spreadsheets import csv_text, inert

if TYPE_CHECKING:
    import numpy as np

    from regraft.api.model import Model
    from regraft.cli.inputs import Domain
    from regraft.explanation.embeddings import Embeddings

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
@layout_options.of_later_graphs(labels=False)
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
    reading: dict[str, Any],
    device: str,
) -> None:
    """Write the features, edges and neighbours that decided one answer as CSV.

    An input's effect is how far the class's log-odds fall without it.
    """
    model, parts = _opened(bundle_path, path, out, reading, device)
    part = next(
        (part for part in reversed(parts) if node in map(str, part.graph.ids.tolist())), parts[-1]
    )
    found = model.explain(part.graph, node, domain=domain, top=top)
    _tell([part], [found])
    if part.is_period:
        click.echo(f"It is explained in {part.name}; --until chooses an earlier period.", err=True)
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
@layout_options.of_later_graphs(labels=False)
@options.device
@options.allow_class
def embed(
    bundle_path: Path,
    path: Path,
    out: Path | None,
    domain: str | None,
    reading: dict[str, Any],
    device: str,
) -> None:
    """Write each node's or graph's id and hidden vector, as CSV or as .npz."""
    model, parts = _opened(bundle_path, path, out, reading, device)
    found = [model.embed(part.graph, domain=domain) for part in parts]
    _tell(parts, found)
    table = _table(parts, found)
    if out and out.suffix.lower() == ".npz":
        _write(out, _embedding_npz(table, parts[0].graph.unit))
    else:
        _write(out, _embedding_csv(table, found[0].columns).encode())


def _opened(
    bundle_path: Path, path: Path, out: Path | None, reading: dict[str, Any], device: str
) -> tuple["Model", list["Domain"]]:
    """The graph is read as ``predict`` reads it, and so may be cut into periods."""
    from regraft.api.model import Model
    from regraft.cli.inputs import read_bundle, read_stream, refuse_overwriting
    from regraft.models.devices import resolve_device

    refuse_overwriting(out, [bundle_path, path])
    bundle = read_bundle(bundle_path)
    shape = bundle.source.architecture
    parts = read_stream([path], shape.vocabulary, shape.conform, reading, with_source=True)
    return Model(bundle, resolve_device(device)), parts


def _tell(parts: Sequence["Domain"], found: Sequence["Explanation | Embeddings"]) -> None:
    from regraft.cli.inputs import warn

    shown = {warning for part in parts for warning in part.graph.warnings}
    warn(None, [warning for one in found for warning in one.warnings if warning not in shown])
    for name in dict.fromkeys(one.domain for one in found if one.domain):
        click.echo(f"Applied the correction of the domain {name}.", err=True)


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


class _Table(NamedTuple):
    ids: "np.ndarray"
    vectors: "np.ndarray"
    periods: list[str]  # of each row, if the graph was cut


def _table(parts: Sequence["Domain"], found: Sequence["Embeddings"]) -> _Table:
    """A period's earlier neighbours have their rows in their own periods."""
    import numpy as np

    ids, vectors, periods = [], [], []
    for part, one in zip(parts, found, strict=True):
        own = part.graph.of_items if part.is_period else np.asarray
        ids.append(own(one.ids))
        vectors.append(own(one.embeddings))
        periods += [part.name] * len(ids[-1]) * part.is_period
    return _Table(np.concatenate(ids), np.concatenate(vectors), periods)


def _embedding_csv(table: _Table, columns: list[str]) -> str:
    rows = (
        [inert(str(one)), *map(str, table.vectors[at]), *table.periods[at : at + 1]]
        for at, one in enumerate(table.ids.tolist())
    )
    return csv_text(["id", *columns, *["period"] * bool(table.periods)], rows)


def _embedding_npz(table: _Table, unit: str) -> bytes:
    import numpy as np

    from regraft.graphs.formats.archives import write_arrays
    from regraft.graphs.formats.npz import storable_ids

    arrays = {"embeddings": table.vectors, f"{unit}_ids": storable_ids(table.ids)}
    return write_arrays(arrays | ({"period": np.array(table.periods)} if table.periods else {}))


def _write(out: Path | None, data: bytes) -> None:
    if out is None:
        click.echo(data, nl=False)
    else:
        write_atomically(out, data)
