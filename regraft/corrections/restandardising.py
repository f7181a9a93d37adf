"""Whether to restandardise: to give a domain's columns the source's means and spreads.

That is right when sensors or units have drifted, and ruinous when the class mix or the population
has moved. So it is tried only on a graph that has left the source's nodes behind, and must then
explain what no mix of classes does. Even so, nothing without labels can prove it right. Its scores
are therefore only averaged with the others, which keeps most of its gain and a part of its harm.
"""

from regraft.corrections.adapted import AdaptedClassifier
from regraft.corrections.features import restandardising
from regraft.estimation.distances import FEWEST_NODES, SourceDistances
from regraft.graphs.graph import Graph
from regraft.schemas import CandidateReport

WEIGHT = 0.5  # at 1, real periods gain 0.9 points less, and the worst loses 32
_REMOTE = 4 / 3  # without it, harmful safety cases go from 2 to 6
_LEAST_EXPLAINED = 1 / 3  # spares one harm among those, and one among real periods


def judge_restandardising(
    distances: SourceDistances, fitted: AdaptedClassifier, scaled: Graph
) -> CandidateReport | None:
    """None where it is not even tried."""
    if scaled.num_items < FEWEST_NODES or (remoteness := distances.remoteness(scaled)) < _REMOTE:
        return None
    landmarks = fitted.landmarks
    repair = restandardising(landmarks.sign(scaled).moments, landmarks.source.moments)
    before, after = (
        distances.discrepancy(graph, fitted.uncorrected(graph))
        for graph in (scaled, repair.scaled(scaled))
    )
    explained = float((1 - after / before.clip(min=1e-12)).min())
    passed = explained > _LEAST_EXPLAINED
    effect = f"removes {explained:.0%} of" if explained > 0 else "does not reduce"
    reason = (
        f"{effect} the discrepancy from the source that no class mix explains, and needs to remove "
        f"{_LEAST_EXPLAINED:.0%}; it was tried because the nodes lie {remoteness:.1f} times as far "
        "from the source's as those do from each other"
    )
    return CandidateReport(name="restandardised", served=passed, passed=passed, reason=reason)
