"""The check on a candidate, which never sees the domain's labels.

Its gain is estimated from two kinds of evidence. One is what its answers are worth under each
plausible class mix, which needs no edges. The other is how much more the classes agree along edges
that were hidden from training. Entropy, confidence and Ŵ1 are no evidence: training optimises them.
"""

from statistics import NormalDist

import numpy as np

from regraft.adaptation.caution import Stakes
from regraft.adaptation.elsewhere import Elsewhere
from regraft.adaptation.verdict import Evidence, verdict
from regraft.diagnostics.agreement import edge_kappa, kappa_gain
from regraft.diagnostics.reading import Reading
from regraft.graphs.graph import Graph
from regraft.models.classifier import Classifier
from regraft.schemas import CandidateReport

HIDDEN_SHARE = 0.15
# With fewer, luck moves kappa by more than training does.
_FEWEST_HIDDEN = 400
# The chance that luck alone lifts any candidate's kappa by more than is taken off for it.
_FALSE_RISE = 0.3
# The beliefs count every departure from them as a loss. A sure rise in kappa shows that they were
# wrong to, so it counts again, up to this much.
_MOST_REDEEMED = 0.02
# A class is rare with less than this much of an even share of the source.
_RARE = 0.25


class Gate:
    def __init__(
        self,
        reading: Reading,
        current: Classifier,
        served: np.ndarray,
        elsewhere: Elsewhere,
        rng: np.random.Generator,
        is_pooled: bool = False,
    ) -> None:
        """``served`` are the current version's log-probabilities."""
        self._reading, self._served, self._elsewhere, self._rng = reading, served, elsewhere, rng
        self._summary, self._classes = reading.calibration.summary, current.architecture.classes
        self._stakes, self._is_pooled = Stakes(reading, served), is_pooled
        # A set of graphs has no edge between its items, and keeps all of its own.
        hidden = _hide_edges(reading.items, current.architecture.directed, rng)
        self.visible = reading.graph.with_edges(~hidden) if hidden.size else reading.graph
        self._hidden_edges = reading.items.edge_index[:, hidden]
        self._believed = reading.believed_labels(
            reading.rescoring.apply(
                elsewhere.fitted.uncorrected(reading.repair.scaled(self.visible)), self.visible
            )
        )
        kappa = edge_kappa(self._believed, self._hidden_edges)
        worth = reading.edge_worth(self._summary.metric, kappa, self._hidden_edges)
        self.edge_worth = worth if hidden.sum() >= _FEWEST_HIDDEN else 0.0
        self._current_labels = self._visible_labels(current)

    def judge(self, name: str, candidate: Classifier, tries: int) -> CandidateReport:
        """``candidate`` is what would serve, and one of ``tries``."""
        log_p = candidate.answer_as(self._reading.graph, candidate.router.latest)
        rise, error = self._kappa_gain(candidate)
        by_edges = self.edge_worth * (rise or 0)
        by_luck = self.edge_worth * (error or 0) * NormalDist().inv_cdf(1 - _FALSE_RISE / tries)
        rare_class, rare_change = self._worst_rare_class(log_p)
        labelled_domain, labelled_change = self._elsewhere.worst_measured_loss(candidate, self._rng)
        gain = self._stakes.gain(log_p) + by_edges
        evidence = Evidence(
            metric=self._summary.metric,
            nodes=len(log_p),
            unit=self._reading.graph.unit,
            is_groundless=self._reading.lacks_evidence and self._reading.known_mix is None,
            gain=gain,
            cautious_gain=min(self._cautious_gain(log_p, by_edges, by_luck), gain),
            mix_is_known=self._reading.known_mix is not None,
            needs_coincidence=self._reading.needs_coincidence(log_p),
            is_pooled=self._is_pooled,
            past_change=self._elsewhere.past_change(candidate),
            past_domains=len(self._elsewhere.probes),
            source_change=self._elsewhere.source_change(candidate),
            rare_class=rare_class,
            rare_change=rare_change,
            labelled_domain=labelled_domain,
            labelled_change=labelled_change,
        )
        passed, reason = verdict(evidence)
        return CandidateReport(
            name=name,
            passed=passed,
            reason=reason,
            estimated_gain=evidence.gain,
            estimated_least_gain=evidence.cautious_gain,
            estimated_past_change=evidence.past_change,
            estimated_source_change=evidence.source_change,
            estimated_rare_class_change=rare_change,
            measured_past_change=labelled_change,
            changed=self._stakes.changed(log_p),
            kappa_gain=rise,
            kappa_gain_error=error,
        )

    def _cautious_gain(self, log_p: np.ndarray, by_edges: float, by_luck: float) -> float:
        extra = float(np.clip(by_edges - by_luck, 0, _MOST_REDEEMED)) - by_luck
        # The allowance for luck comes off afterwards, or it would count as a loss under each mix.
        return self._stakes.cautious_gain(log_p, by_edges + max(extra, 0)) + min(extra, 0)

    def _kappa_gain(self, candidate: Classifier) -> tuple[float, float] | tuple[None, None]:
        """Only kappa beyond the beliefs' own counts, since they vouch for the rest themselves."""
        if not self.edge_worth:
            return None, None
        answers = (self._current_labels, self._visible_labels(candidate))
        before, after = (max(self._believed, labels, key=self._kappa) for labels in answers)
        return kappa_gain(before, after, self._hidden_edges, self._rng)

    def _kappa(self, labels: np.ndarray) -> float:
        return edge_kappa(labels, self._hidden_edges) or 0

    def _visible_labels(self, classifier: Classifier) -> np.ndarray:
        return classifier.answer_as(self.visible, classifier.router.latest).argmax(axis=1)

    def _worst_rare_class(self, log_p: np.ndarray) -> tuple[str, float] | tuple[None, None]:
        shares, beliefs = self._summary.shares, self._reading.beliefs
        rare = np.flatnonzero((shares > 0) & (shares < _RARE / len(shares)))
        if not len(rare):
            return None, None
        changes = beliefs.f1(log_p) - beliefs.f1(self._served)
        worst = rare[changes[rare].argmin()]
        return self._classes[worst], float(changes[worst])


def _hide_edges(graph: Graph, directed: bool, rng: np.random.Generator) -> np.ndarray:
    """``[E]`` mask. In a directed graph, an edge and its reverse are hidden together."""
    if not directed:
        return rng.random(graph.num_edges) < HIDDEN_SHARE
    low, high = np.sort(graph.edge_index, axis=0)
    pairs, pair_of_edge = np.unique(low * graph.num_nodes + high, return_inverse=True)
    return (rng.random(len(pairs)) < HIDDEN_SHARE)[pair_of_edge]
