"""The label-free check on a candidate.

Some edges are hidden from training. A candidate must make the classes at their two ends agree
more, and must leave the current version's confident answers alone. Entropy, confidence and Ŵ1
are no evidence here: they are what training optimises.
"""

import numpy as np

from regraft.adaptation.state import Source
from regraft.diagnostics.agreement import edge_kappa, kappa_gain
from regraft.graphs.graph import Graph
from regraft.memory.pool import Pool
from regraft.models.backbones.base import Weights
from regraft.models.classifier import Classifier, finite_log_probabilities
from regraft.schemas import CandidateReport

HIDDEN_SHARE = 0.15
FEWEST_HIDDEN_EDGES = 30
LEAST_SOURCE_KAPPA = 0.3
LEAST_DOMAIN_KAPPA = 0.1
STANDARD_ERRORS = 2.0
MOST_CONFIDENT_FLIPS = 0.02


class Gate:
    def __init__(
        self,
        source: Source,
        current: Classifier,
        scaled: Graph,
        probes: Pool,
        rng: np.random.Generator,
    ) -> None:
        self._source, self._device, self._rng = source, current.device, rng
        hidden = _hide_edges(scaled, rng)
        self._hidden_edges = scaled.edge_index[:, hidden]
        self.visible = current.tensors(scaled.with_edges(~hidden))
        self._probes = [(current.tensors(p.graph), p.log_p.argmax(axis=1)) for p in probes]
        log_p = finite_log_probabilities(current.network, self.visible)
        self._labels, certainty = log_p.argmax(axis=1), log_p.max(axis=1)
        self._confident = certainty >= np.median(certainty)
        self._kappa = edge_kappa(self._labels, self._hidden_edges)

    def blind_spot(self) -> str | None:
        """Why no candidate could be judged on this domain, if that is so."""
        source_kappa = self._source.calibration.edge_kappa
        if source_kappa is None:
            return "the source had too few edges between labelled nodes"
        if source_kappa < LEAST_SOURCE_KAPPA:
            return (
                "in the source, edges say little about classes "
                f"(kappa {source_kappa:.2f}, under {LEAST_SOURCE_KAPPA})"
            )
        if self._hidden_edges.shape[1] < FEWEST_HIDDEN_EDGES:
            return f"the domain has too few edges to set {FEWEST_HIDDEN_EDGES} aside"
        if self._kappa is None:
            return "the model gives all linked nodes one class"
        if self._kappa < LEAST_DOMAIN_KAPPA:
            return (
                "in this domain, linked nodes' predictions hardly agree "
                f"(kappa {self._kappa:.2f}, under {LEAST_DOMAIN_KAPPA})"
            )
        return None

    def judge(self, name: str, weights: Weights) -> CandidateReport:
        network = self._source.architecture.network(weights, self._device)
        labels = finite_log_probabilities(network, self.visible).argmax(axis=1)
        gain, error = kappa_gain(self._labels, labels, self._hidden_edges, self._rng)
        flips = float((labels != self._labels)[self._confident].mean())
        agreements = [
            float((finite_log_probabilities(network, graph).argmax(axis=1) == then).mean())
            for graph, then in self._probes
        ]
        evidence = f"changes agreement along hidden edges by {gain:+.3f} ± {error:.3f}"
        passed = False
        if flips >= MOST_CONFIDENT_FLIPS:
            reason = f"overturns {flips:.1%} of the model's confident answers"
        elif gain <= STANDARD_ERRORS * error:
            reason = f"{evidence}, which is no clear gain"
        else:
            passed, reason = True, f"{evidence} and overturns {flips:.1%} of confident answers"
        return CandidateReport(
            name=name,
            passed=passed,
            reason=reason,
            kappa_before=self._kappa,
            kappa_gain=gain,
            kappa_gain_error=error,
            confident_flips=flips,
            probe_agreement=min(agreements, default=None),
        )


def _hide_edges(graph: Graph, rng: np.random.Generator) -> np.ndarray:
    """``[E]`` mask. In a directed graph, an edge and its reverse are hidden together."""
    low, high = np.sort(graph.edge_index, axis=0)
    pairs, pair_of_edge = np.unique(low * graph.num_nodes + high, return_inverse=True)
    return (rng.random(len(pairs)) < HIDDEN_SHARE)[pair_of_edge]
