"""The fitted model's view of one graph. Only that model's confidence is calibrated."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from regraft.diagnostics import graph_sets
from regraft.diagnostics.agreement import edge_kappa
from regraft.diagnostics.beliefs import Beliefs, sampled_rows
from regraft.diagnostics.calibration import Calibration
from regraft.diagnostics.class_mix import clusters, feature_means, witnesses
from regraft.diagnostics.class_mix.feature_means import MeansEstimate
from regraft.diagnostics.class_mix.guesses import (
    Mixes,
    distance,
    floored,
    plausible_mixes,
    reweighted,
    shrunk,
)
from regraft.diagnostics.edge_trust import edge_trust, edges_can_tell, least_feature_likeness
from regraft.diagnostics.repair import feature_repair
from regraft.diagnostics.scores import RANKING_METRICS
from regraft.graphs.graph import Graph
from regraft.models.classifier import Classifier
from regraft.models.rescoring import Rescoring, centred
from regraft.models.scaling import LARGEST_SCALED, Repair, cut_off
from regraft.schemas import Metric

_MOST_WITNESS_NODES = 4000
# Scores that spread more than the source's are part signal and part noise. Were it all noise,
# they would be divided by their variance.
_TEMPERING = 1 / 3
# Drift alone leads a model this far from the mix, and its witnesses with it. The other mixes were
# made to fit those very witnesses, so if they are no likelier for it, the source's gets these odds.
_NEAR = 0.2
_ODDS_IF_KEPT = 3.0
# The features are repaired again if the believed mix is this far from what their means alone say.
_OUTVOTED = 0.15
# Agreement along edges that a version may have been trained on counts for this much.
_SEEN_EDGE_TRUST = 0.5


@dataclass(frozen=True, eq=False)
class Reading:
    calibration: Calibration
    graph: Graph  # with scaled features
    items: Graph  # a row for each answer: `graph` itself, or `graph_sets.as_rows` of it
    fitted_log_p: np.ndarray
    means: MeansEstimate
    repair: Repair
    repaired: Graph
    repaired_log_p: np.ndarray
    lone_scores: np.ndarray  # of the repaired graph without its edges
    known_mix: np.ndarray | None
    heard: Mixes | None = None  # the plausible mixes, if an earlier reading has found them
    lacks_evidence: bool = False  # a set of graphs, with no repair to vouch for
    strangeness: float = 1.0  # of a set of graphs, once repaired

    @classmethod
    def of(
        cls,
        calibration: Calibration,
        fitted: Classifier,
        scaled: Graph,
        known_mix: np.ndarray | None = None,
        repairs: bool = True,
    ) -> "Reading":
        """Without ``repairs``, nodes' features are taken as they are, but for their spikes."""
        known, source = calibration.feature_means, calibration.summary.shares
        known_mix = None if known_mix is None else floored(known_mix, source)
        if scaled.batch is not None:
            return cls._of_set(calibration, fitted, scaled, known_mix)
        bounds = calibration.ranges.bounds(scaled.x)
        binds = (np.abs(bounds) < LARGEST_SCALED).any()
        x = cut_off(scaled.x, bounds) if binds else scaled.x
        means = feature_means.estimate(known, source, x)
        repair_to = feature_repair(known, x, bounds)
        del x
        fitted_log_p = fitted.uncorrected(scaled)

        def under(mix: np.ndarray, heard: Mixes | None = None) -> "Reading":
            repair = repair_to(mix) if repairs else Repair(0 * bounds[0], 1 + 0 * bounds[0], bounds)
            repaired = repair.scaled(scaled)
            return cls(
                calibration,
                scaled,
                scaled,
                fitted_log_p,
                means,
                repair,
                repaired,
                fitted.uncorrected(repaired),
                centred(fitted.uncorrected(repaired.without_edges())),
                known_mix,
                heard,
            )

        mix = shrunk(means.shares, source, means.doubt) if known_mix is None else known_mix
        first = under(mix)
        if known.mostly_counts or not repairs:
            return first
        if distance(believed := first.beliefs.mix, mix) < _OUTVOTED:
            return first
        # Drift towards a class passed for more of it, and was left in. The witnesses are not asked
        # again, since they would only echo the second repair.
        heard = first._plausible_mixes
        scaled.of_features.forget(first.repair)
        del first
        return under(believed, heard)

    @classmethod
    def _of_set(
        cls, calibration: Calibration, fitted: Classifier, scaled: Graph, mix: np.ndarray | None
    ) -> Self:
        known, source = calibration.feature_means, calibration.summary.shares
        rows, log_p = graph_sets.as_rows(fitted, scaled), fitted.uncorrected(scaled)
        repair, repaired_rows, strangeness = graph_sets.vouched_repair(
            known, source, fitted, scaled, rows
        )
        repaired = repair.scaled(scaled) if repair else scaled
        repaired_log_p = fitted.uncorrected(repaired) if repair else log_p
        return cls(
            calibration,
            scaled,
            rows,
            log_p,
            feature_means.estimate(known, source, repaired_rows.x),
            repair or graph_sets.no_repair(scaled.num_features),
            repaired,
            repaired_log_p,
            centred(repaired_log_p),
            mix,
            lacks_evidence=repair is None,
            strangeness=strangeness,
        )

    @cached_property
    def spread(self) -> float:
        """The variance of the nodes' own scores, where the source's is 1."""
        usual = max(self.calibration.summary.lone_scores.variance, 1e-12)
        return float(np.clip(self.lone_scores.var(axis=0).sum() / usual, 0.1, 10))

    @cached_property
    def edge_trust(self) -> float:
        return edge_trust(self.calibration.summary, self.lone_scores, self.repaired)

    @cached_property
    def least_feature_likeness(self) -> float:
        return least_feature_likeness(self.repaired)

    @cached_property
    def rescoring(self) -> Rescoring:
        return self.calibration.rescoring.tempered(self.spread**-_TEMPERING)

    @cached_property
    def scores(self) -> np.ndarray:
        """``[N, C]``, calibrated for this graph if it had the source's class mix."""
        linked = self.rescoring.apply(self.repaired_log_p, self.graph)
        lone = self.rescoring.apply(self.lone_scores, self.graph.without_edges())
        return self.edge_trust * linked + (1 - self.edge_trust) * lone

    @cached_property
    def beliefs(self) -> Beliefs:
        if self.known_mix is not None:
            return Beliefs.of(self.scores, self.known_mix[None], np.ones(1))
        mixes, chances = self._plausible_mixes
        if self.mix_seems_kept:
            chances = np.append(_ODDS_IF_KEPT * chances[0], chances[1:])
        return Beliefs.of(self.scores, mixes, chances / chances.sum())

    @cached_property
    def beliefs_if_not_misled(self) -> Beliefs:
        """Under the one mix that the fitted model's own answers have, unless the mix is known."""
        if self.known_mix is not None:
            return self.beliefs
        return Beliefs.of(self.scores, self._answered_mix[None], np.ones(1))

    @cached_property
    def mix_seems_kept(self) -> bool:
        """No other mix is likelier than the source's, and the model's own answers are near it."""
        return (
            self.known_mix is None
            and self._plausible_mixes[1].argmax() == 0
            and distance(self._answered_mix, self.calibration.summary.shares) < _NEAR
        )

    def needs_coincidence(self, log_p: np.ndarray) -> bool:
        """Whether these answers leave the source's mix, though the fitted model's keep to it.

        A drift of the measurements would have had to cancel the change of mix exactly.
        """
        if self.known_mix is not None or self.calibration.feature_means.mostly_counts:
            return False
        source = self.calibration.summary.shares
        shares = np.bincount(log_p.argmax(axis=1), minlength=len(source)) / len(log_p)
        is_unmoved = distance(self._answered_mix, source) < _NEAR / 2
        return is_unmoved and distance(shares, source) > _NEAR

    def believed_labels(self, scores: np.ndarray) -> np.ndarray:
        return (scores + self.beliefs.chances @ np.log(self.beliefs.tilts + 1e-300)).argmax(axis=1)

    def edge_worth(self, metric: Metric, kappa: float | None, edges: np.ndarray) -> float:
        """The score that a unit rise above the beliefs' own ``kappa`` along ``edges`` stands for.

        It is that kappa: where linked nodes' answers hardly agree now, as in a graph of one class,
        more agreement only means that communities have been split between classes.
        """
        if self.edge_trust < 1 or not edges_can_tell(self.calibration.summary, edges):
            return 0.0
        return max(kappa or 0, 0) * (0.5 if metric in RANKING_METRICS else 1)

    def worth(self, metric: Metric, log_p: np.ndarray) -> np.ndarray:
        """``[M]`` scores that a version's answers are estimated to get, one for each mix.

        The beliefs count every departure from them as a loss, and edges can win it back. A
        version's confidence plays no part.
        """
        edges, believed = self.items.edge_index, self._believed_kappa
        rise = (edge_kappa(log_p.argmax(axis=1), edges) or 0) - (believed or 0)
        by_edges = _SEEN_EDGE_TRUST * self.edge_worth(metric, believed, edges) * max(rise, 0)
        return np.minimum(self.beliefs.expected(metric, log_p) + by_edges, 1)

    def change(self, old_log_p: np.ndarray, new_log_p: np.ndarray) -> float:
        """The estimated change in the model's metric, from one version's answers to another's."""
        metric = self.calibration.summary.metric
        gains = self.worth(metric, new_log_p) - self.worth(metric, old_log_p)
        return float(self.beliefs.chances @ gains)

    @cached_property
    def _believed_kappa(self) -> float | None:
        return edge_kappa(self.believed_labels(self.scores), self.items.edge_index)

    @cached_property
    def _answered_mix(self) -> np.ndarray:
        source = self.calibration.summary.shares
        # Edges that are surely astray do mislead, so then the nodes answer alone.
        answers = self.fitted_log_p if self.edge_trust == 1 else self.lone_scores
        counts = np.bincount(answers.argmax(axis=1), minlength=len(source))
        return floored(counts / counts.sum(), source)

    @cached_property
    def _plausible_mixes(self) -> Mixes:
        if self.heard:
            return self.heard
        calibration, summary = self.calibration, self.calibration.summary
        nodes, measured = self.items.num_nodes, not calibration.feature_means.mostly_counts
        rows = sampled_rows(nodes, _MOST_WITNESS_NODES)
        by_scores = reweighted(self.scores[rows], summary.shares)
        heard = [
            witnesses.by_features(summary, self.means),
            witnesses.by_scores(summary, by_scores, self.means, self.spread, measured),
        ]
        # Measurements can all be pushed one way, which only the clusters see through.
        if measured:
            linked = self.edge_trust > 0.5 and self.items.num_edges > 0
            by_clusters = clusters.estimate(
                calibration.clusters if linked else calibration.lone_clusters,
                (self.repaired_log_p if linked else self.lone_scores)[rows],
                summary.shares,
                hint=(by_scores + self.means.shares) / 2,
                signal=self.means.alive,
            )
            heard.append(witnesses.by_clusters(summary, by_clusters, self.means, nodes))
        return plausible_mixes(witnesses.source_mix(summary, nodes), heard)
