"""Reading the files that a command is given. Errors and warnings name the file."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from regraft.errors import InvalidInputError
from regraft.graphs.formats import read_graph
from regraft.graphs.graph import Graph


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InvalidInputError as fault:
        raise type(fault)(f"{path}: {fault}") from None


def read_graphs(
    paths: Sequence[Path], prepare: Callable[[Graph], Graph], *, labels: bool = False
) -> list[Graph]:
    """All are read and checked before any is used, so that bad input changes nothing."""
    graphs = []
    for path in paths:
        with naming(path):
            graphs.append(prepare(read_graph(path, labels=labels)))
        for warning in graphs[-1].warnings:
            click.echo(f"Warning: {path}: {warning}", err=True)
    return graphs


def refuse_overwriting(out: Path | None, inputs: Sequence[Path]) -> None:
    if out is not None and out.exists() and any(out.samefile(path) for path in inputs):
        raise InvalidInputError(f"--out: {out} is also an input; choose another file")
