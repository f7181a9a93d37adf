"""The label-free check on a candidate.

Its gain in accuracy is estimated from two kinds of evidence. One is what its changed answers are
worth under each plausible class mix. The other is how much more the classes agree along edges that
were hidden from training. Entropy, confidence and Ŵ1 are no evidence: training optimises them.
"""

import math

import numpy as np

from regraft.adaptation.elsewhere import Elsewhere
from regraft.adaptation.state import Source
from regraft.diagnostics.agreement import kappa_gain
from regraft.diagnostics.beliefs import Reading, expected_accuracy
from regraft.diagnostics.scores import mean_of_known
from regraft.graphs.graph import Graph
from regraft.memory.pool import Pool
from regraft.models.backbones.base import Backbone, Weights
from regraft.models.classifier import Classifier, finite_log_probabilities
from regraft.schemas import CandidateReport

HIDDEN_SHARE = 0.15
# An update must be worth the risk of having been the luckiest of several.
LEAST_GAIN = 0.005
# Each changed answer is a gamble. This many deviations of their sum are taken off.
_LUCK = 1.5
# A smaller domain is only partly typical of what will come next. Earlier graphs stand for the rest.
TYPICAL_NODES = 2000


class Gate:
    def __init__(
        self,
        source: Source,
        current: Classifier,
        reading: Reading,
        probes: Pool,
        rng: np.random.Generator,
    ) -> None:
        self._source, self._device, self._rng = source, current.device, rng
        hidden = _hide_edges(reading.graph, rng)
        self._hidden_edges = reading.graph.edge_index[:, hidden]
        self.visible = current.tensors(reading.graph.with_edges(~hidden))
        self._whole = current.tensors(reading.graph)
        log_p = finite_log_probabilities(current.network, self._whole)
        self._labels, self._beliefs = log_p.argmax(axis=1), reading.beliefs(log_p)
        self._visible_labels = finite_log_probabilities(current.network, self.visible).argmax(
            axis=1
        )
        self._edge_worth = reading.edge_worth(self._visible_labels, self._hidden_edges)
        self._elsewhere = Elsewhere(source, current, probes)

    def judge(self, name: str, weights: Weights) -> CandidateReport:
        network = self._source.architecture.network(weights, self._device)
        labels = finite_log_probabilities(network, self._whole).argmax(axis=1)
        by_mix = expected_accuracy(self._beliefs, labels)
        by_mix = by_mix - expected_accuracy(self._beliefs, self._labels)
        rise, rise_error = self._kappa_gain(network)
        changed = float((labels != self._labels).mean())
        expected = float(by_mix.mean()) + self._edge_worth * max(rise or 0, 0)
        cautious = (
            float(by_mix.min())
            + self._edge_worth * max((rise or 0) - (rise_error or 0), 0)
            - _LUCK * math.sqrt(changed / len(labels))
        )
        past, on_source = (
            self._elsewhere.past_change(network),
            self._elsewhere.source_change(network),
        )
        passed, reason = _verdict(expected, cautious, past, on_source, len(labels))
        return CandidateReport(
            name=name,
            passed=passed,
            reason=reason,
            estimated_gain=expected,
            estimated_least_gain=cautious,
            estimated_past_change=past,
            estimated_source_change=on_source,
            changed=changed,
            kappa_gain=rise,
            kappa_gain_error=rise_error,
        )

    def _kappa_gain(self, network: Backbone) -> tuple[float, float] | tuple[None, None]:
        if not self._edge_worth:
            return None, None
        labels = finite_log_probabilities(network, self.visible).argmax(axis=1)
        return kappa_gain(self._visible_labels, labels, self._hidden_edges, self._rng)


def _verdict(
    expected: float, cautious: float, past: float | None, on_source: float | None, nodes: int
) -> tuple[bool, str]:
    estimate = f"is estimated to change accuracy by {100 * expected:+z.1f} points"
    if cautious <= LEAST_GAIN:
        return False, (
            f"{estimate}, but by {100 * cautious:+z.1f} on a cautious count, "
            f"which must be over {100 * LEAST_GAIN:+.1f}"
        )
    if past is not None and expected + past < 0:
        return False, f"{estimate}, but by {100 * past:+.1f} on earlier domains"
    weight, rest = min(nodes / TYPICAL_NODES, 1), mean_of_known([past, on_source]) or 0
    if weight * cautious + (1 - weight) * rest < 0:
        return (
            False,
            f"{estimate} on only {nodes} nodes, but by {100 * rest:+.1f} on earlier graphs",
        )
    return True, f"{estimate}, and by {100 * cautious:+.1f} on a cautious count"


def _hide_edges(graph: Graph, rng: np.random.Generator) -> np.ndarray:
    """``[E]`` mask. In a directed graph, an edge and its reverse are hidden together."""
    low, high = np.sort(graph.edge_index, axis=0)
    pairs, pair_of_edge = np.unique(low * graph.num_nodes + high, return_inverse=True)
    return (rng.random(len(pairs)) < HIDDEN_SHARE)[pair_of_edge]
