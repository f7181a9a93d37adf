"""What the experiments share: one step from a fitted source, and a table's cells."""

from collections.abc import Sequence

import numpy as np

from benchmarks.figures import mean_and_spread
from regraft.adaptation.step import Outcome, step
from regraft.graphs.graph import Graph
from regraft.schemas import Metric, Settings
from regraft.tasks.metrics import score
from regraft.training.bundle import Bundle

# What one seed measured, by row and column.
Run = dict[tuple[str, str], float]


def unchecked_step(bundle: Bundle, graph: Graph, method: str, seed: int) -> Outcome:
    """The papers have no gate."""
    settings = Settings(method=method, gate="off", seed=seed)
    return step(bundle.source, bundle.version, (), graph, settings)


def measured(metric: Metric, log_p: np.ndarray, graph: Graph) -> float:
    """The score on the graph's labelled nodes."""
    assert graph.y is not None
    value = score(metric, log_p, graph.y)
    assert value is not None
    return value


def cell(runs: Sequence[Run], row: str, column: str, signed: bool = False) -> str:
    return mean_and_spread([run[row, column] for run in runs], signed=signed)


def gain(runs: Sequence[Run], row: str, column: str, over: str) -> str:
    """Paired by seed, so the spread leaves out what the two columns have in common."""
    return mean_and_spread([run[row, column] - run[row, over] for run in runs], signed=True)
