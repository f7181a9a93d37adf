"""One graph with times, as the stream that a model is backtested on or adapted to."""

from dataclasses import replace

from regraft import schemas
from regraft.api.constructors import warn_of
from regraft.api.model import Model
from regraft.graphs.formats.objects import GraphLike, as_periods
from regraft.graphs.graph import Graph
from regraft.graphs.layouts import amended
from regraft.graphs.streams import Window, unscorable
from regraft.graphs.vocabulary import Vocabulary
from regraft.layout import Span
from regraft.tasks.metrics import RANKING_METRICS


def periods(
    model: Model | schemas.Model,
    graph: GraphLike,
    *,
    by: Span | None = None,
    time: str | None = None,
    after: str | int | None = None,
    until: str | int | None = None,
    scorable: bool = False,
) -> dict[str, Graph]:
    """The graph's periods after the model's source, by name, each read as the source was.

    Args:
        model: One of your own, or a server's as ``Client.model`` describes it.
        by, time: By default, those of the model's layout.
        scorable: Leave out the periods whose labels give no score, as ``evaluate`` needs.
    """
    source = model._source if isinstance(model, Model) else model
    vocabulary = Vocabulary.of(source if isinstance(source, schemas.Model) else source.architecture)
    vocabulary = replace(vocabulary, layout=amended(vocabulary.layout, {"by": by, "time": time}))
    after, until = (None if end is None else str(end) for end in (after, until))
    window = Window(after, until, needs_times=True)
    found = as_periods(graph, labels=True, vocabulary=vocabulary, window=window)
    left_out, said = unscorable(found, source.metric in RANKING_METRICS) if scorable else ([], [])
    warn_of([*found[0].graph.warnings, *said])
    return {
        name: replace(graph, warnings=()) for name, graph in found if name and name not in left_out
    }
