"""Cora, CiteSeer and PubMed. They are published as pickles, so only converted copies are read."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from regraft.errors import InvalidInputError
from regraft.graphs import checks
from regraft.graphs.datasets.files import find_file
from regraft.graphs.formats import from_npz
from regraft.graphs.formats.archives import ArrayArchive
from regraft.graphs.graph import Graph

_PUBMED_PERIODS = ((1964, 1992), (1993, 2001), (2002, 2006), (2007, 2010))


def load_planetoid(name: str, folder: Path | None) -> Iterator[tuple[str, Graph]]:
    yield name, from_npz(_converted_file(folder, "planetoid", name).read_bytes())


def load_pubmed_periods(folder: Path | None) -> Iterator[tuple[str, Graph]]:
    """Each period's papers and the citations among them."""
    path = _converted_file(folder, "pubmed", "pubmed")
    data = path.read_bytes()
    # The published split is for the whole graph, and leaves a period almost nothing to train on.
    graph = replace(from_npz(data), train_mask=None, val_mask=None)
    archive = ArrayArchive(data)
    if "year" not in archive.names:
        raise InvalidInputError(f"{path}: the array year, one per paper, is missing")
    years = checks.integers("year", archive.read("year"))
    checks.one_each("year", years, graph.num_nodes, "node")
    for first, last in _PUBMED_PERIODS:
        papers = np.flatnonzero((years >= first) & (years <= last))
        if not len(papers):
            raise InvalidInputError(f"{path}: year has no paper from {first} to {last}")
        yield f"{first}-{last}", graph.subgraph(papers)


def _converted_file(folder: Path | None, dataset: str, name: str) -> Path:
    if folder is None:
        raise InvalidInputError(
            f"{name} is published as pickles, which regraft never loads; "
            f"convert it to {name}.npz and name that file's folder with --from"
        )
    return find_file(folder, dataset, f"{name}.npz")
