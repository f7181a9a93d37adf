"""What ``fit`` can minimise. A new objective is a file here and a line in OBJECTIVES."""

from regraft.errors import InvalidInputError, check_choice
from regraft.schemas import Classified
from regraft.training.objectives import cia, graphmetro, lore_cia, plain, vivace
from regraft.training.objectives.base import Objective

OBJECTIVES: dict[str, Objective] = {
    "plain": Objective(plain.loss, plain.course),
    # Each expert gets only a share of the gradient, which the usual decay would drown.
    "graphmetro": Objective(graphmetro.loss, weight_decay=1e-3),
    "graphmetro-shared": Objective(graphmetro.loss, weight_decay=1e-3),
    "cia": Objective(cia.loss),
    "lore-cia": Objective(lore_cia.loss),
    "lore-cia-masked": Objective(lore_cia.loss),
    "vivace": Objective(for_graphs=vivace.course),
}


def find_objective(name: str, task: Classified) -> Objective:
    check_choice("objective", name, OBJECTIVES)
    if not OBJECTIVES[name].suits(task):
        fitting = [other for other, objective in OBJECTIVES.items() if objective.suits(task)]
        raise InvalidInputError(
            f"objective: {name} cannot classify {task}, which this source labels; "
            f"use one of {', '.join(fitting)}"
        )
    return OBJECTIVES[name]
