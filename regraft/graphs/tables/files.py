"""Text and Parquet files as tables, and a file or a folder of them as a graph."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import pyarrow as pa

from regraft.errors import InvalidGraphError
from regraft.graphs.formats.paths import TABLE_SUFFIXES, contents, parts_of_name
from regraft.graphs.tables.assembly import is_edge_list, of_edge_list, of_lone_nodes, of_tables
from regraft.graphs.tables.csv_text import read_csv
from regraft.graphs.tables.draft import Draft, Reading
from regraft.graphs.tables.headers import Expected
from regraft.graphs.tables.roles import as_edges, as_nodes, has_ends, has_ids
from regraft.graphs.tables.table import Table, frame_table
from regraft.graphs.vocabulary import folded, listed
from regraft.layout import USUAL, Layout

_FIRST_CHOICE = (".csv", ".parquet")
_IN_FOLDERS = (*_FIRST_CHOICE, ".tsv")  # any other text file there may be a README
_SIDES = {"nodes": "nodes?|vertices", "edges": "edges?|relationships"}
_AN_EDGE_LIST = 1000  # signs, which outweigh any others


def read_file(path: Path, reading: Reading) -> Draft:
    """One table: a list of edges, or nodes that may be linked by their values."""
    layout = reading.layout
    is_nodes = parts_of_name(path)[0].lower() == "nodes"
    if is_nodes and not layout.link and _find(path.parent, "edges"):
        raise InvalidGraphError("its edges lie beside it; give the folder that holds nodes.csv")
    table = file_table(path, _of_any_table(reading), layout)
    if is_edge_list(list(table.columns), reading):
        return of_edge_list(table, reading)
    return of_lone_nodes(as_nodes(table, reading), reading)


def read_folder(folder: Path, reading: Reading) -> Draft:
    layout, files = reading.layout, _files(folder)
    if nodes := _find(folder, "nodes"):
        edges = _find(folder, "edges")
        sides = {"nodes": [nodes], "edges": [edges] if edges else files["edges"], "": []}
        if not sides["edges"] and not layout.link:
            raise InvalidGraphError("the folder holds neither edges.csv nor edges.parquet")
    else:
        sides = files
    node_tables = [
        as_nodes(_typed(folder, path, _of_nodes(folder, path, layout), layout), reading)
        for path in sides["nodes"]
    ]
    edge_tables, unread = (
        [],
        {*files["nodes"], *files["edges"]} - {*sides["nodes"], *sides["edges"]},
    )
    for path in sides[""]:
        table = _typed(folder, path, _of_any_table(reading, _kind(folder, path)), layout)
        if has_ends(list(table.columns), layout):
            edge_tables.append(as_edges(table, reading))
        elif "id" in as_nodes(table, reading).roles:
            node_tables.append(table)
        else:
            unread.add(path)
    expected = _of_edges(layout, node_tables)
    edge_tables += [as_edges(_typed(folder, p, expected, layout), reading) for p in sides["edges"]]
    if not node_tables and not edge_tables:
        raise InvalidGraphError(
            "the folder holds neither nodes.csv nor nodes.parquet, nor a table with ids or edges"
        )
    for table in node_tables:
        if "id" not in table.roles:
            raise table.fault(
                f"it has no column {layout.id or 'id'}, only {listed([*table.columns])}"
            )
    if unread:
        names = sorted(path.relative_to(folder).as_posix() for path in unread)
        [*node_tables, *edge_tables][0].warnings.append(f"the folder's {listed(names)} is not read")
    return of_tables(node_tables, edge_tables, reading)


def file_table(path: Path, expected: Expected, layout: Layout = USUAL) -> Table:
    if parts_of_name(path)[1] != ".parquet":
        return read_csv(path.name, contents(path), expected)
    from pyarrow import parquet

    try:
        source = pa.BufferReader(contents(path)) if path.suffix.lower() == ".gz" else path.resolve()
        # By way of pandas, which keeps an index such as the ids in the file's metadata.
        frame = parquet.read_table(source).to_pandas()
    except (pa.ArrowException, OSError, ValueError) as fault:
        raise InvalidGraphError(f"{path.name} cannot be read as Parquet: {fault!s:.200}") from None
    table = frame_table(path.name, frame, layout)
    table.place = lambda at: f"row {at + 1}"
    return table


def _find(folder: Path, stem: str) -> Path | None:
    found = sorted(
        path
        for path in folder.iterdir()
        if (name := parts_of_name(path))[0].lower() == stem and name[1] in TABLE_SUFFIXES
    )
    found = [path for path in found if path.suffix.lower() in _FIRST_CHOICE] or found
    if len(found) > 1:
        raise InvalidGraphError(f"the folder holds {found[0].name} and {found[1].name}; keep one")
    return found[0] if found else None


def _files(folder: Path) -> dict[str, list[Path]]:
    """Its tables, by whether their names say that they hold nodes or edges, or say neither."""
    inner = [path for path in folder.iterdir() if path.name.lower() in _SIDES and path.is_dir()]
    sides: dict[str, list[Path]] = {"nodes": [], "edges": [], "": []}
    for path in sorted(path for place in (folder, *inner) for path in place.iterdir()):
        stem, suffix = parts_of_name(path)
        is_table = suffix in (TABLE_SUFFIXES if stem.lower() in _SIDES else _IN_FOLDERS)
        if is_table and path.is_file() and not stem.startswith((".", "~$")):
            said = (side for side in _SIDES if re.search(_affix(side), stem))
            sides[next(said, "") if path.parent == folder else path.parent.name.lower()].append(
                path
            )
    return sides


def _affix(side: str) -> str:
    return rf"(?i)^({_SIDES[side]})([-_.]|$)|[-_.]({_SIDES[side]})$"


def _kind(folder: Path, path: Path) -> str | None:
    stem = parts_of_name(path)[0]
    for side in _SIDES if path.parent == folder else ():
        stem = re.sub(_affix(side), "", stem)
    return stem or None


def _typed(folder: Path, path: Path, expected: Expected, layout: Layout) -> Table:
    table = file_table(path, expected, layout)
    table.kind = _kind(folder, path)
    if len(ends := (table.kind or "").split("__")) == 3:  # as PyG names a type of edge
        table.spaces = {"source": ends[0], "target": ends[2]}
    return table


def _of_nodes(folder: Path, path: Path, layout: Layout) -> Expected:
    own = [f"{kind}_id"] if (kind := _kind(folder, path)) else []
    return Expected(layout.id or "id", lambda row: has_ids(row, layout, *own))


def _of_edges(layout: Layout, nodes: Sequence[Table]) -> Expected:
    @cache
    def ids() -> set[str]:
        return {one for table in nodes for one in table.text(table.roles["id"]).to_pylist()}

    return Expected(
        f"{layout.source or 'source'} and {layout.target or 'target'}",
        lambda row: has_ends(row, layout),
        layout.columns,
        lambda row: {cell.strip() for cell in row[:2]} <= ids(),
        may_lack_header=True,
    )


def _of_any_table(reading: Reading, kind: str | None = None) -> Expected:
    columns = () if kind else reading.layout.columns
    signs = _signs(reading, *([f"{kind}_id"] if kind else []))
    return Expected("names", signs, columns, may_lack_header=True, may_be_any=True)


def _signs(reading: Reading, *ids: str) -> Callable[[list[str]], int]:
    layout = reading.layout
    named = [layout.label, layout.time, layout.condition and layout.condition.column, "label"]
    named += [*reading.vocabulary.nodes.titles, *layout.ignore, *layout.categorical, *layout.keep]
    named += [title for link in layout.link for title in link.split("+")]
    known = {folded(name) for name in named if name}

    def signs(row: list[str]) -> int:
        own = len(known.intersection(map(folded, row))) + has_ids(row, layout, *ids)
        return own + _AN_EDGE_LIST * has_ends(row, layout)

    return signs
