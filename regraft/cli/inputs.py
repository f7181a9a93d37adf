"""Reading the files that a command is given. Errors and warnings name the file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from regraft.errors import InvalidInputError, naming, quoted
from regraft.graphs.formats.objects import as_graph, as_periods, graph_name
from regraft.graphs.formats.paths import about
from regraft.graphs.graph import Graph
from regraft.graphs.layouts import amended
from regraft.graphs.streams import Window, unscorable
from regraft.graphs.vocabulary import Vocabulary
from regraft.schemas import Metric

if TYPE_CHECKING:
    from regraft.training.bundle import Bundle

_RANKINGS = ("roc_auc", "average_precision")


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


class Domain(NamedTuple):
    path: Path
    name: str
    graph: Graph
    is_period: bool


def read_stream(
    paths: Sequence[Path],
    vocabulary: Vocabulary,
    prepare: Callable[[Graph], Graph],
    reading: Mapping[str, Any],
    *,
    labels: bool = False,
    with_source: bool = False,
    scored_by: Metric | None = None,
) -> list[Domain]:
    """As ``read_graphs``, but a graph with times gives its periods after the model's source.

    Args:
        reading: The flags of ``layout_options.of_later_graphs``.
        scored_by: Periods are left out whose labels give no such score.
    """
    changes = dict(reading)
    after, until = changes.pop("after"), changes.pop("until")
    window = Window(after, until, with_source, needs_times=bool(after or until or changes["by"]))
    if changes["by"] and vocabulary.layout.by not in (None, changes["by"]):
        warn(None, [f"the model was fitted by {vocabulary.layout.by}, on graphs of another size"])
    vocabulary, domains = replace(vocabulary, layout=amended(vocabulary.layout, changes)), []
    for path in paths:
        periods = as_periods(path, labels=labels, vocabulary=vocabulary, window=window)
        left_out, said = unscorable(periods, scored_by in _RANKINGS) if scored_by else ([], [])
        own = []
        for name, graph in periods:
            if name not in left_out:
                with naming(f"{path}: {name}" if name else path):
                    own.append(Domain(path, name or graph_name(path), prepare(graph), bool(name)))
        graphs = [periods[0].graph, *(domain.graph for domain in own)]
        warn(path, [*(warning for graph in graphs for warning in graph.warnings), *said])
        domains += own
    if not domains:
        raise InvalidInputError("no period has the labels that a score needs")
    if len({domain.name for domain in domains}) == len(domains):
        return domains
    return [
        d._replace(name=f"{graph_name(d.path)}-{d.name}") if d.is_period else d for d in domains
    ]


def show_warnings(path: Path, graph: Graph) -> None:
    warn(path, graph.warnings)


def warn(path: Path | str | None, warnings: Iterable[str]) -> None:
    for warning in dict.fromkeys(warnings):
        click.echo(f"Warning: {about(path, warning)}", err=True)


def ranking_note(classes: Sequence[str], metric: Metric) -> str | None:
    """Only among 0 and 1 is it plain which class a ranking looks for."""
    if metric in _RANKINGS and len(classes) == 2 and classes[1] != "1":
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
