"""A draft becomes what a model reads: one graph, or with times and ``by`` one for each period."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from regraft.errors import InvalidGraphError, quoted
from regraft.graphs.classes import match_classes
from regraft.graphs.dates import first_after, in_seconds, last_within, period_name
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.graphs.inputs import require_readable
from regraft.graphs.periods import Timeline, earliest_rows
from regraft.graphs.structure import with_structural_features
from regraft.graphs.tables.draft import Draft
from regraft.graphs.vocabulary import Vocabulary, listed, positions
from regraft.layout import Span

_TIMES = ("time", "edge_time")
NO_TIMES = (
    "--by needs times, and it has none: name their column with --time, or give an array time or "
    "edge_time"
)


class Period(NamedTuple):
    name: str | None  # None for a graph that is not cut
    graph: Graph


@dataclass(frozen=True)
class Window:
    """The periods that are wanted."""

    after: str | None = None
    until: str | None = None
    with_source: bool = False  # whether those that the model was fitted on are among them
    needs_times: bool = False  # whether a graph without any is refused, or else taken whole


def has_times(draft: Draft) -> bool:
    return any(
        getattr(draft.graph, name) is not None or name in draft.graph.faults for name in _TIMES
    )


def completed(draft: Draft, vocabulary: Vocabulary) -> Graph:
    """Uncut."""
    graph = draft.finished(vocabulary)
    if draft.in_seconds:  # they have ordered its links
        graph = replace(graph, time=None, edge_time=None)
    return _featured(graph, draft, vocabulary)


def _featured(graph: Graph, draft: Draft, vocabulary: Vocabulary) -> Graph:
    if vocabulary.layout.structural and draft.lacks_x:
        graph = with_structural_features(graph)
    if not graph.num_features:
        left_out = list(vocabulary.layout.node_columns.left_out)
        raise InvalidGraphError(
            f"{draft.features.name if draft.features else 'x'}: it has no feature"
            + f" once {listed(left_out)} is left out" * bool(left_out)
            + "; a node needs more than its id and its label, or fit with --structural"
        )
    return match_classes(graph, vocabulary.classes) if vocabulary.is_fitted else graph


def dated(draft: Draft, by: Span) -> Draft:
    """With its times in seconds and its nodes named, and without what has no time."""
    graph, said = draft.graph, list(draft.graph.warnings)
    require_readable(graph, _TIMES)
    if graph.batch is not None:
        raise InvalidGraphError("--by cuts one graph into periods, and this is a set of graphs")
    changes: dict[str, Any] = {"node_ids": graph.node_names}
    for name in _TIMES:
        if (times := getattr(graph, name)) is not None and name not in draft.in_seconds:
            changes[name], guesses = in_seconds(times, by, name)
            said += guesses
    graph = replace(graph, **changes)
    graph = replace(graph, edge_index=earliest_rows(graph)[graph.edge_index])
    timeline = Timeline(graph, by)
    if not timeline.numbers:
        raise InvalidGraphError("--by needs times, and every one is missing")
    is_lost, is_cut = np.isnan(timeline.node_starts), np.isnan(timeline.edge_starts)
    for mask, unit, why in ((is_lost, "nodes", ""), (is_cut, "edges", ", or whose node has none,")):
        if mask.any():
            first = graph.node_names[
                mask.argmax() if unit == "nodes" else graph.edge_index[:, mask.argmax()]
            ]
            said.append(
                f"{mask.sum()} {unit} that have no time{why} are left out, such as "
                + " to ".join(map(quoted, np.atleast_1d(first).tolist()))
            )
    if draft.shared is None and len(unplaced := timeline.unplaced):
        names = list(map(str, graph.node_names[unplaced].tolist()))
        said.append(f"nodes with neither a time nor an edge are in no period: {listed(names)}")
    draft = replace(draft, graph=replace(graph, warnings=tuple(said)), in_seconds=_TIMES)
    return _part(draft, ~is_lost, ~is_cut)


def until(draft: Draft, by: Span, last: int) -> Draft:
    """What was known of a dated draft at the end of that period."""
    timeline = Timeline(draft.graph, by)
    if timeline.numbers[0] > last:
        raise InvalidGraphError(
            f"it starts in {period_name(timeline.numbers[0], by)}, after --until ends"
        )
    is_known = timeline.node_starts <= last
    are_ends_known = is_known[draft.graph.edge_index].all(axis=0)
    return _part(draft, is_known, (timeline.edge_starts <= last) & are_ends_known)


def _part(draft: Draft, nodes: np.ndarray, edges: np.ndarray) -> Draft:
    if nodes.all() and edges.all():
        return draft
    return draft.part(np.flatnonzero(nodes), np.flatnonzero(edges))


def timeline_of(draft: Draft, vocabulary: Vocabulary, by: Span) -> Timeline:
    """Of a dated draft, finished. Only the types that have labels in the source are classified."""
    graph = draft.finished(vocabulary)
    if graph.predict_mask is None and (types := graph.node_type) is not None:
        known = vocabulary.inputs.classified_types
        if known and graph.node_type_names:
            places = positions(graph.node_type_names, known)
            wanted = [at for at, place in enumerate(places) if place is not None]
        elif known:
            wanted = list(map(vocabulary.inputs.node_types.index, known))
        elif graph.y is not None and not vocabulary.is_fitted:
            wanted = np.unique(types[graph.y != NO_LABEL]).tolist()
        else:
            wanted = types.tolist()
        graph = replace(graph, predict_mask=np.isin(types, wanted))
    return Timeline(graph, by)


def cut(
    timeline: Timeline, draft: Draft, vocabulary: Vocabulary, first: float = -np.inf
) -> Iterator[tuple[int, Graph]]:
    for number, graph in timeline.cut(first, draft.finished_outcomes):
        yield number, _featured(graph, draft, vocabulary)


def periods_of(draft: Draft, vocabulary: Vocabulary, window: Window) -> list[Period]:
    """The first holds the warnings of all."""
    by, source_end = vocabulary.layout.by, vocabulary.layout.until
    if not by or not has_times(draft):
        if window.needs_times:
            raise InvalidGraphError(NO_TIMES if by else "give --by; the model was fitted without")
        return [Period(None, completed(draft, vocabulary))]
    draft = dated(draft, by)
    if window.until:
        draft = until(draft, by, last_within(window.until, by))
    ends = [window.after, None if window.with_source else source_end]
    first = max((first_after(end, by) for end in ends if end), default=-np.inf)
    timeline = timeline_of(draft, vocabulary, by)
    found = [
        Period(period_name(n, by), graph) for n, graph in cut(timeline, draft, vocabulary, first)
    ]
    if not found:
        fitted = f", and the model was fitted on all up to {source_end}" * bool(ends[1])
        raise InvalidGraphError(
            f"it has no period left: its last is {period_name(timeline.numbers[-1], by)}{fitted}"
        )
    said = list(timeline.graph.warnings)
    if first == -np.inf and not window.with_source:
        said.append(
            "the model was fitted without --by, so its source may be among these periods; "
            "--after leaves that out"
        )
    elif ends[1] and (count := timeline.undated_labels(first_after(ends[1], by) - 1)):
        said.append(
            f"{count} nodes have one label for all time, and occur in the source's periods too, "
            "so their later scores may be too high; a row for each node and period avoids that"
        )
    return [Period(found[0].name, replace(found[0].graph, warnings=tuple(said))), *found[1:]]


def one_graph(draft: Draft, vocabulary: Vocabulary, labels: bool) -> Graph:
    """Of several periods, the latest is answered. None of them is scored in place of all."""
    first, *later = periods_of(draft, vocabulary, Window(with_source=not labels))
    if not later:
        return first.graph
    span = f"it spans the periods {first.name} to {later[-1].name}"
    if labels:
        raise InvalidGraphError(f"{span}; cut it with regraft.periods, and pass each of them")
    said = f"{span}, and only the last is read; regraft.periods gives each of them"
    return replace(later[-1].graph, warnings=(*first.graph.warnings, said))


def unscorable(periods: Sequence[Period], needs_two_classes: bool) -> tuple[list[str], list[str]]:
    """The names of the periods that cannot be scored, and a warning of them."""
    names = [
        name
        for name, graph in periods
        if name
        and (graph.y is None or len(set(graph.y.tolist()) - {NO_LABEL}) <= needs_two_classes)
    ]
    lack = "labels of two classes" if needs_two_classes else "labels"
    return names, [f"periods without {lack} are left out: {listed(names)}"] * bool(names)
