"""Which labels to ask for, drawn so that they stay unbiased evidence.

Each item has a worth w and a fixed uniform number u, and those with the highest w / u are drawn.
With τ for the highest that is left, an item counts as drawn with the chance min(w / τ, 1). This is
priority sampling (Duffield et al., 2007), and asking again simply goes further down the list.
"""

from dataclasses import replace

import numpy as np

from regraft.errors import InvalidInputError
from regraft.graphs.graph import NO_LABEL
from regraft.memory.labelled import Labels
from regraft.schemas import Metric
from regraft.tasks.expected import linearised
from regraft.uncertainty.answers import Answers

# Shares of the draw. The even one bounds every weight, since the guesses may be wrong.
_EVEN, _INFLUENTIAL, _DISPUTED = 0.25, 0.5, 0.25


def request_labels(
    labels: Labels, answers: Answers, metric: Metric, count: int, graph_hash: str
) -> tuple[np.ndarray, Labels]:
    """The rows to be labelled, in their order, and the labels with that request noted."""
    worth, asked = _worth(answers, metric), labels.was_requested
    priorities = worth / (1 - np.random.default_rng(list(graph_hash.encode())).random(len(worth)))
    order = np.argsort(-priorities, kind="stable")
    open_places = np.flatnonzero(~asked[order] & (labels.evidence[order] == NO_LABEL))
    if count > len(open_places):
        raise InvalidInputError(
            f"count: {count} is more than the {len(open_places)} that are neither labelled nor "
            "requested"
        )
    drawn = open_places[count - 1] + 1
    bar = priorities[order[drawn]] if drawn < len(order) else worth.min()
    bars = np.zeros(len(order)) if labels.bars is None else labels.bars.copy()
    bars[order[:drawn][~asked[order[:drawn]]]] = bar
    noted = replace(labels, worth=worth.astype(np.float32), bars=bars)
    return np.sort(order[open_places[:count]]), noted


def labels_to_settle(gain: float, changed: float, standard_errors: float) -> float:
    """How many requested labels would show this gain, on that share of changed answers."""
    return (standard_errors * changed / gain) ** 2 / (_DISPUTED + (1 - _DISPUTED) * changed)


def _worth(answers: Answers, metric: Metric) -> np.ndarray:
    """An estimate is best served in proportion to each label's influence (Zrnic and Candès, 2024).

    The choice between candidates is served only by the items on which they disagree.
    """
    guesses = answers.chances
    influence = np.sqrt(linearised(metric, answers.log_p_after, guesses).variances(guesses))
    disputed = np.zeros(len(guesses)) if answers.disputed is None else answers.disputed
    parts = ((_EVEN, np.ones(len(guesses))), (_INFLUENTIAL, influence), (_DISPUTED, disputed))
    return np.sum([share * part / part.sum() for share, part in parts if part.any()], axis=0)
