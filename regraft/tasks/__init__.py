"""What is predicted, and of what. A new task is a ``PredictionTask`` and a line here."""

from regraft.graphs.graph import Graph
from regraft.schemas import Classified
from regraft.tasks.base import PredictionTask
from regraft.tasks.classification import GraphClassification, NodeClassification

__all__ = ["TASKS", "PredictionTask", "task_of"]

TASKS: dict[Classified, PredictionTask] = {
    "nodes": NodeClassification(),
    "graphs": GraphClassification(),
}


def task_of(graph: Graph) -> PredictionTask:
    """The task that a source poses, or that a graph has been conformed to."""
    return TASKS["nodes" if graph.batch is None else "graphs"]
