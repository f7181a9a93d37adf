"""What a graph's labels may be, and so what a change of answers is worth."""

from dataclasses import dataclass

import numpy as np

from regraft.diagnostics.agreement import edge_kappa
from regraft.diagnostics.calibration import Calibration
from regraft.diagnostics.class_mix import feature_means
from regraft.diagnostics.class_mix.guesses import LARGEST_USUAL_DOUBT, plausible_mixes
from regraft.graphs.graph import Graph
from regraft.models.transport import soft_pseudo_labels

# Below this, agreement along the source's edges is too weak to be evidence of anything.
LEAST_SOURCE_KAPPA = 0.3
FEWEST_EDGES = 30
# Agreement along edges that a version may have been trained on counts for this much.
_SEEN_EDGE_TRUST = 0.5


@dataclass(frozen=True, eq=False)
class Reading:
    """The fitted model's view of one graph. Only that model's confidence is calibrated."""

    calibration: Calibration
    graph: Graph  # with scaled features
    fitted_log_p: np.ndarray
    mixes: np.ndarray  # [M, C] plausible class shares
    doubt: float  # how far the features' drift could mislead an estimate of them

    @classmethod
    def of(
        cls,
        calibration: Calibration,
        scaled: Graph,
        fitted_log_p: np.ndarray,
        known_mix: np.ndarray | None = None,
    ) -> "Reading":
        source = np.array(calibration.summary.class_shares)
        means = feature_means.estimate(calibration.feature_means, source, scaled.x)
        if known_mix is None:
            mixes = plausible_mixes(calibration, scaled, fitted_log_p, means)
        else:
            mixes = known_mix[None]
        return cls(calibration, scaled, fitted_log_p, mixes, min(means.doubt, LARGEST_USUAL_DOUBT))

    def beliefs(self, log_p: np.ndarray) -> np.ndarray:
        """``[M, N, C]`` chances of each label under each mix, by the fitted model and one version.

        The version's scores are first made as sharp as the fitted model's, since adaptation
        sharpens them whether or not it improves them.
        """
        fitted, version = _centred(self.fitted_log_p), _centred(log_p)
        version *= np.abs(fitted).mean() / max(np.abs(version).mean(), 1e-12)
        joint = self.calibration.calibrated((fitted + version) / 2, self.graph)
        return np.stack([soft_pseudo_labels(joint, mix, regularisation=1) for mix in self.mixes])

    def edge_worth(self, labels: np.ndarray, edges: np.ndarray) -> float:
        """The accuracy that a unit rise of kappa along ``edges`` stands for.

        It is the present kappa: where linked nodes' answers hardly agree now, as in a graph of one
        class, more agreement only means that communities have been split between classes.
        """
        source_kappa = self.calibration.summary.edge_kappa or 0
        if source_kappa < LEAST_SOURCE_KAPPA or edges.shape[1] < FEWEST_EDGES:
            return 0.0
        return max(edge_kappa(labels, edges) or 0, 0)

    def changes(self, old_log_p: np.ndarray, new_log_p: np.ndarray) -> np.ndarray:
        """``[M]`` changes in accuracy from one version's answers to another's, mix by mix."""
        old, new, edges = old_log_p.argmax(axis=1), new_log_p.argmax(axis=1), self.graph.edge_index
        if np.array_equal(old, new):
            return np.zeros(len(self.mixes))
        beliefs = self.beliefs(old_log_p)
        rise = (edge_kappa(new, edges) or 0) - (edge_kappa(old, edges) or 0)
        # The beliefs already count every departure from them as a loss; edges can win it back.
        by_edges = _SEEN_EDGE_TRUST * self.edge_worth(old, edges) * max(rise, 0)
        return expected_accuracy(beliefs, new) - expected_accuracy(beliefs, old) + by_edges


def expected_accuracy(beliefs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """``[M]``, one for each mix."""
    return beliefs[:, np.arange(len(labels)), labels].mean(axis=1)


def _centred(log_p: np.ndarray) -> np.ndarray:
    return log_p - log_p.mean(axis=1, keepdims=True, dtype=np.float64)
