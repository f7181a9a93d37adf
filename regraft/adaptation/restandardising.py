"""Restandardising: giving a domain's columns the source's means and spreads.

It is right when sensors or units have drifted, and ruinous when the class mix or the population has
moved. So it is tried only on a graph that has left the source's nodes behind, and must then explain
what no mix of classes does. Even so, nothing without labels can prove it right. Its scores are
therefore only averaged with the others, which keeps most of its gain and a part of its harm.
"""

from dataclasses import replace

from regraft.diagnostics.source_fit import FEWEST_NODES, SourceFit
from regraft.graphs.graph import Graph
from regraft.models.classifier import Classifier, repaired
from regraft.models.corrections import Profile, restandardising
from regraft.schemas import CandidateReport

_REMOTE = 4 / 3
_LEAST_EXPLAINED = 1 / 3
_WEIGHT = 0.5


def restandardised(
    fit: SourceFit, classifier: Classifier, scaled: Graph, profile: Profile
) -> tuple[Profile, list[CandidateReport]]:
    """``profile`` is the domain's, and has not been restandardised."""
    if scaled.num_nodes < FEWEST_NODES or (remoteness := fit.remoteness(scaled)) < _REMOTE:
        return profile, []
    moved = restandardising(profile.signature, classifier.landmarks.source).scaled(scaled)
    before, after = (
        fit.discrepancy(graph, classifier.fitted.uncorrected(graph))
        for graph in (repaired(scaled, profile), moved)
    )
    passed = bool((after < (1 - _LEAST_EXPLAINED) * before).all())
    reason = (
        f"{'explains' if passed else 'does not explain'} a third of what no class mix does, in "
        f"nodes that lie {remoteness:.1f} times as far from the source's as those from each other"
    )
    report = CandidateReport(name="restandardised", served=passed, passed=passed, reason=reason)
    return replace(profile, restandardised=_WEIGHT if passed else 0.0), [report]
