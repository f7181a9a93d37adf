"""What ``fit`` can minimise. A new objective is a file here and a line in OBJECTIVES."""

from regraft.errors import InvalidInputError, check_choice
from regraft.schemas import Classified
from regraft.training.objectives import plain
from regraft.training.objectives.base import Objective

OBJECTIVES: dict[str, Objective] = {
    "plain": Objective(("nodes", "graphs"), plain.loss, plain.course),
}


def find_objective(name: str, task: Classified) -> Objective:
    check_choice("objective", name, OBJECTIVES)
    if task not in OBJECTIVES[name].tasks:
        fitting = [other for other, objective in OBJECTIVES.items() if task in objective.tasks]
        raise InvalidInputError(
            f"objective: {name} cannot classify {task}, which this source labels; "
            f"use one of {', '.join(fitting)}"
        )
    return OBJECTIVES[name]
