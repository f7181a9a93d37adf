"""``regraft inspect``"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from regraft.cli import layout_options, options

if TYPE_CHECKING:
    from rich.console import RenderableType

    from regraft.graphs.inspection import Inspection, PeriodSize
    from regraft.layout import Layout

_MOST_PERIODS = 30


@click.command()
@click.argument("path", metavar="GRAPH", type=options.GRAPH)
@click.option(
    "--out", type=options.OutputFile(), help="Also write the flags as TOML, for --layout."
)
@options.as_json
@layout_options.of_source
def inspect(path: Path, out: Path | None, as_json: bool, layout: "Layout") -> None:
    """Show how `fit` would read a graph, and warn of columns that would mislead it."""
    from regraft.cli.inputs import refuse_overwriting
    from regraft.cli.terminal import show, show_json
    from regraft.files import write_atomically
    from regraft.graphs.formats.objects import read_draft
    from regraft.graphs.formats.paths import naming_once
    from regraft.graphs.inspection import inspection_of
    from regraft.graphs.layouts import as_toml
    from regraft.graphs.tables.draft import Reading
    from regraft.graphs.vocabulary import Vocabulary

    refuse_overwriting(out, [path])
    with naming_once(path):
        found = inspection_of(read_draft(path, Reading(True, Vocabulary(layout=layout))), layout)
    if as_json:
        show_json(found)
    else:
        show(*_lines(found), *(f"Warning: {warning}" for warning in found.warnings))
    if out:
        write_atomically(out, as_toml(layout).encode())
        click.echo(f"Wrote {out}.", err=True)


def _lines(found: "Inspection") -> Iterator["RenderableType"]:
    from regraft.cli.tables import table
    from regraft.graphs.vocabulary import listed

    for name in dict.fromkeys(column.table for column in found.columns):
        rows = [
            (column.name, column.read_as, column.features or "", column.missing or "")
            for column in found.columns
            if column.table == name
        ]
        columns = table((name, "read as", "features", "missing"), rows)
        columns.columns[1].justify = "left"
        yield from (columns, "")
    if found.periods:
        titles = ("period", "nodes", "labels", "neighbours", "edges")
        yield from (table(titles, _period_rows(found.periods)), "")
    yield (
        f"{'The source' if found.periods else 'It'} has {found.nodes:,} nodes with "
        f"{found.features:,} features, and {found.edges:,} edges with {found.edge_features:,}."
    )
    if found.classes:
        sizes = ", ".join(f"{name!r} ({size:,})" for name, size in list(found.classes.items())[:20])
        yield f"Its classes are {sizes}{' and more' * (len(found.classes) > 20)}."
    for unit, types in (("node", found.node_types), ("edge", found.edge_types)):
        if types:
            yield f"Its {unit} types are {listed(types)}."


def _period_rows(periods: "list[PeriodSize]") -> Iterator[tuple[object, ...]]:
    """The source is one row, and so are the last of very many periods."""
    source = [period for period in periods if period.is_source]
    later = periods[len(source) :]
    for group in filter(
        None, [source, *([p] for p in later[:_MOST_PERIODS]), later[_MOST_PERIODS:]]
    ):
        name = " to ".join(dict.fromkeys([group[0].name, group[-1].name]))
        fields = ("nodes", "labels", "neighbours", "edges")
        sums = (f"{sum(getattr(period, field) for period in group):,}" for field in fields)
        yield (f"source: {name}" if group is source else name, *sums)
