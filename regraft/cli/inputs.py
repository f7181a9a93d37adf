"""Reading the files that a command is given. Errors and warnings name the file."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from regraft.errors import InvalidInputError, naming, quoted
from regraft.graphs.formats.objects import as_graph
from regraft.graphs.graph import Graph
from regraft.graphs.vocabulary import Vocabulary
from regraft.schemas import Metric

if TYPE_CHECKING:
    from regraft.training.bundle import Bundle


def read_bundle(path: Path) -> "Bundle":
    from regraft.training.bundle import Bundle  # late, since it loads torch

    with naming(path):
        return Bundle.from_bytes(path.read_bytes())


def read_graphs(
    paths: Sequence[Path],
    vocabulary: Vocabulary,
    prepare: Callable[[Graph], Graph],
    *,
    labels: bool = False,
) -> list[Graph]:
    """All are read and checked before any is used, so that bad input changes nothing."""
    graphs = []
    for path in paths:
        graph = as_graph(path, labels=labels, vocabulary=vocabulary)
        with naming(path):
            graphs.append(prepare(graph))
        show_warnings(path, graphs[-1])
    return graphs


def show_warnings(path: Path, graph: Graph) -> None:
    for warning in graph.warnings:
        click.echo(f"Warning: {path}: {warning}", err=True)


def ranking_note(classes: Sequence[str], metric: Metric) -> str | None:
    """Only among 0 and 1 is it plain which class a ranking looks for."""
    if metric in ("roc_auc", "average_precision") and len(classes) == 2 and classes[1] != "1":
        return f"The class looked for is {quoted(classes[1])}; `fit --positive` chooses it."
    return None


def idle_labels_note(methods: Sequence[str], periods: int, delay: int) -> str | None:
    """Why revealed labels cannot help the next period, if so."""
    if "auto" not in methods:
        return "Only auto learns from labels. For other methods they can only veto an update."
    if periods < delay + 2:
        return f"No label comes in time for a later graph; that takes at least {delay + 2} graphs."
    return None


def refuse_overwriting(out: Path | None, inputs: Sequence[Path], flag: str = "--out") -> None:
    if out is None or not out.exists():
        return
    for path in inputs:
        if out.samefile(path):
            raise InvalidInputError(f"{flag}: {out} is also an input; choose another file")
        if path.is_dir() and any(file.exists() and out.samefile(file) for file in path.rglob("*")):
            raise InvalidInputError(
                f"{flag}: {out} is a file of the input folder {path}; choose another, or remove it"
            )
