"""A pandas data frame as a table."""

from typing import Any

from regraft.graphs.tables.table import Table, column_of
from regraft.graphs.vocabulary import folded


def frame_table(name: str, frame: Any) -> Table:
    """An index that is named as one of a graph's columns is that column."""
    index = frame.index
    table = Table(name, len(frame), lambda at: f"index {index[at : at + 1].tolist()[0]!r:.60}")
    table.add((str(title), column_of(series)) for title, series in frame.items())
    for level, title in enumerate(map(folded, map(str, index.names))):
        if title in ("id", "graph", "source", "target") and not table.find(title):
            table.add([(title, column_of(index.get_level_values(level)))])
    return table


def node_table(name: str, frame: Any) -> Table:
    """Without a column of ids, the index holds them, whatever its name."""
    table = frame_table(name, frame)
    return table if table.find("id") else table.add([("id", column_of(frame.index.tolist()))])
