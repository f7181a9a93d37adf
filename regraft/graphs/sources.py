"""Drafts become the sources of one model. With ``by``, nothing after ``until`` has a say."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, NamedTuple, TypeVar

import numpy as np

from regraft.errors import InvalidGraphError, InvalidInputError, quoted
from regraft.graphs import streams
from regraft.graphs.classes import match_classes, shared_classes, with_rare_classes_told
from regraft.graphs.dates import last_within, period_name
from regraft.graphs.formats.paths import naming_once
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.graphs.omissions import ignored_fields
from regraft.graphs.periods import Timeline
from regraft.graphs.tables.draft import Draft, learn
from regraft.graphs.vocabulary import Vocabulary, folded, listed
from regraft.layout import USUAL, Layout, Span

Result = TypeVar("Result")

_HELD_OUT_ONE_IN = 5
_NAMING = (
    *("id", "time", "source", "target", "weight", "node_type", "edge_type"),
    *("ignore", "categorical", "keep"),
)


@dataclass(frozen=True)
class Sources:
    graphs: list[Graph]
    origins: list[str | None]  # for each graph, the file that it came from
    layout: Layout | None  # with what was learnt; None if tables need none
    positive: str | None  # the class of those that meet the label's condition
    periods: list[str]


class Lesson(NamedTuple):
    drafts: list[Draft]  # as far as they are the source
    vocabulary: Vocabulary


def sources_of(drafts: Sequence[Draft], names: Sequence[str | None], layout: Layout) -> Sources:
    drafts, vocabulary = lesson_of(drafts, names, layout)
    layout = vocabulary.layout
    found = _each(lambda draft: _graphs(draft, vocabulary), drafts, names)
    origins = [name for name, periods in zip(names, found, strict=True) for _ in periods]
    graphs = [period.graph for periods in found for period in periods]
    positive = next((d.graph.class_names for d in drafts if d.has_condition), None)
    if any(graph.class_names for graph in graphs):
        classes = shared_classes(graphs)
        graphs = _each(lambda graph: match_classes(graph, classes), graphs, origins)
        graphs = with_rare_classes_told(graphs)
    periods = [period.name for periods in found for period in periods if period.name]
    return Sources(
        graphs,
        origins,
        None if layout == USUAL else layout,
        positive[1] if positive else None,
        periods,
    )


def lesson_of(drafts: Sequence[Draft], names: Sequence[str | None], layout: Layout) -> Lesson:
    _check_names(drafts, layout)
    if layout.structural:
        said = "x holds its features, so no structural ones are added"
        drafts = [draft if draft.lacks_x else draft.warning(said) for draft in drafts]
    if (by := layout.by) is None:
        if layout.until:
            raise InvalidInputError("--until names the source's last period, so give --by too")
        return Lesson(list(drafts), learn(drafts, names, layout))
    dated = _each(lambda draft: _dated(draft, by), drafts, names)
    timelines = [Timeline(draft.graph, by) for draft in dated]
    numbers = sorted({number for timeline in timelines for number in timeline.numbers})
    if layout.until:
        last = last_within(layout.until, by)
    elif len(dated) > 1:
        last = numbers[-1]
    else:
        last = min(timelines[0].middle, numbers[-2:][0])
        said = f"the source is its first half, up to {period_name(last, by)}; --until sets that"
        dated[0] = dated[0].warning(said) if len(numbers) > 1 else dated[0]
    early = _each(lambda draft: _without_unused_names(streams.until(draft, by, last)), dated, names)
    last = max(number for number in numbers if number <= last)
    layout = layout.model_copy(update={"until": period_name(last, by)})
    return Lesson(early, learn(early, names, layout))


def _each(
    work: Callable[[Any], Result], things: Sequence[Any], names: Sequence[str | None]
) -> list[Result]:
    results = []
    for name, thing in zip(names, things, strict=True):
        with naming_once(name):
            results.append(work(thing))
    return results


def _dated(draft: Draft, by: Span) -> Draft:
    if not streams.has_times(draft):
        raise InvalidGraphError(streams.NO_TIMES)
    return streams.dated(draft, by)


def _check_names(drafts: Sequence[Draft], layout: Layout) -> None:
    """A mistyped name would otherwise leave its column a feature."""
    titles = [title for draft in drafts for title in draft.titles]
    anywhere = {folded(name) for title in titles for name in (title.name, title.written)}
    columns = {folded(name) for t in titles if t.unit for name in (t.name, t.written)}
    allowed = {
        "ignore": anywhere | ignored_fields(layout),
        "time": columns | anywhere & {"time", "edge_time"},
        "label": columns | anywhere & {"y"},
        "weight": anywhere,
    }
    for flag, name in _named(layout, columns):
        if folded(name) not in allowed.get(flag, columns):
            known = list(dict.fromkeys(t.name for t in titles if t.unit or flag == "ignore"))
            close = get_close_matches(name, known, n=1)
            hint = f"did you mean {quoted(close[0])}?" if close else f"it has {listed(known)}"
            raise InvalidGraphError(
                f"--{flag.replace('_', '-')}: the source has no column {quoted(name)}; "
                + (hint if known else "it holds arrays, and no table")
            )
    if layout.link and all(draft.shared is None for draft in drafts):
        raise InvalidGraphError("--link: the source has no table of nodes")


def _named(layout: Layout, columns: set[str]) -> Iterator[tuple[str, str]]:
    for flag in _NAMING:
        value = getattr(layout, flag)
        yield from ((flag, name) for name in ([value] if isinstance(value, str) else value or ()))
    if layout.label and folded(layout.label) not in columns:
        yield "label", layout.condition.column if layout.condition else layout.label


def _without_unused_names(draft: Draft) -> Draft:
    """A table's classes and types were named from all of its rows, later ones too."""
    graph, changes = draft.graph, {}
    named = {"node_type": "node_type_names", "edge_type": "edge_type_names"}
    for field, titles in (named if draft.has_condition else named | {"y": "class_names"}).items():
        codes, names = getattr(graph, field), getattr(graph, titles)
        if draft.is_tabular and codes is not None and names:
            used = np.unique(codes[codes >= 0])
            changes[field] = np.where(codes >= 0, used.searchsorted(codes), codes)
            changes[titles] = tuple(names[at] for at in used) or None
    return replace(draft, graph=replace(graph, **changes))


def _graphs(draft: Draft, vocabulary: Vocabulary) -> list[streams.Period]:
    if (by := vocabulary.layout.by) is None:
        return [streams.Period(None, streams.completed(draft, vocabulary))]
    timeline = streams.timeline_of(draft, vocabulary, by)
    if timeline.has_recurring_nodes and timeline.graph.val_mask is None:
        timeline = Timeline(_with_nodes_held_out(timeline), by)
    periods = [
        streams.Period(period_name(number, by), graph)
        for number, graph in streams.cut(timeline, draft, vocabulary)
    ]
    unlabelled, said = streams.unscorable(periods, needs_two_classes=False)
    if not (periods := [period for period in periods if period.name not in unlabelled]):
        raise InvalidGraphError(
            f"no period up to {vocabulary.layout.until} has a label; see --label and --until"
        )
    (name, first), *others = periods
    return [
        streams.Period(name, replace(first, warnings=(*timeline.graph.warnings, *said))),
        *others,
    ]


def _with_nodes_held_out(timeline: Timeline) -> Graph:
    """A node that is held out in one period would otherwise be trained on in another."""
    graph, count = timeline.graph, timeline.graph.num_nodes
    y = np.full(count, NO_LABEL) if graph.y is None else graph.y
    order = np.lexsort([np.random.default_rng(0).random(count), y])
    order = order[timeline.entities[order] == order]
    is_held = np.isin(timeline.entities, order[::_HELD_OUT_ONE_IN])
    usable = np.ones(count, bool) if graph.train_mask is None else graph.train_mask
    return replace(graph, train_mask=usable & ~is_held, val_mask=usable & is_held)
