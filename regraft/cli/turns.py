"""One graph's turn in ``regraft adapt``: it arrives, and then its labels do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rich.console import Group

from regraft.adaptation.stream import Stream
from regraft.cli.tables import percent, steps_table, table
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.memory.labelled import Labels
from regraft.schemas import Measured, Settings, StepReport, metric_name


@dataclass(frozen=True)
class Turn:
    name: str  # the graph's, which its domain has too if that will do
    report: StepReport
    measured: Measured | None = None
    measured_selected: Measured | None = None
    rerun: StepReport | None = None

    def fields(self, method: str) -> dict[str, object]:
        about = {"name": self.name, "domain": self.report.name, "method": method}
        report = {key: value for key, value in self.report if key != "name"}
        late = {key: getattr(self, key) for key in ("measured", "measured_selected", "rerun")}
        return about | report | late


def take_turn(stream: Stream, name: str, graph: Graph, settings: Settings, selected: bool) -> Turn:
    report = stream.advance(graph, settings, stream.usable_name(name)).report
    if graph.y is None or (graph.y == NO_LABEL).all():
        return Turn(name, report)
    stream.set_labels(None, Labels(graph.y, np.full(len(graph.y), selected)))
    held, metric = stream.held(), stream.source.metric
    measured = held.measured(metric, "random"), held.measured(metric, "selected")
    return Turn(name, report, *measured, stream.rerun().report)


def turns_table(turns: Sequence[Turn]) -> Group:
    steps = steps_table([(turn.name, turn.report) for turn in turns])
    rows, metric = [], ""
    for turn in turns:
        if turn.rerun and (measured := turn.measured or turn.measured_selected):
            # Selected labels are no evidence, so their scores are not shown.
            scores = (measured.before, measured.after) if turn.measured else (None, None)
            rows.append((turn.name, measured.labels, *map(percent, scores), turn.rerun.decision))
            metric = metric_name(measured.metric)
    if not rows:
        return steps
    return Group(
        steps,
        f"\nEach graph's labels scored its turn ({metric} in percent), and then taught.",
        table(("domain", "labels", "on arrival", "after its turn", "rerun"), rows),
    )
