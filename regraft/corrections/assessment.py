"""All that can be said of one graph without its labels: the estimators and corrections in turn.

Every answer here is the fitted model's, since only its confidence has been calibrated.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regraft.corrections import graph_sets
from regraft.corrections.adapted import AdaptedClassifier
from regraft.corrections.class_shares import Rescoring
from regraft.corrections.edges import edges_can_tell, fit_edge_trust, weighted_views
from regraft.corrections.features import Ranges, Repair, clipped, fit_repair
from regraft.corrections.profiles import Correction
from regraft.estimation import clusters, label_shift, moments
from regraft.estimation.clusters import Clusters
from regraft.estimation.distances import SourceDistances
from regraft.estimation.homophily import EdgeEvidence
from regraft.estimation.label_shift import Mixes, total_variation
from regraft.estimation.moments import FeatureMeans, MomentEstimate
from regraft.estimation.posterior import Posterior
from regraft.estimation.score import ScoreEstimator
from regraft.estimation.summary import Summary
from regraft.graphs.graph import Graph
from regraft.graphs.sampling import sampled_rows
from regraft.tasks.classification import centred

_MOST_ESTIMATING_NODES = 4000
# Scores that spread more than the source's are part signal and part noise. Were it all noise,
# they would be divided by their variance.
_TEMPERING = 1 / 3  # gains 0.3 points on real periods, and costs 0.6 on the safety cases
_OUTVOTED = 0.1  # in total variation; the second repair is worth 0.4 points on real periods


@dataclass(frozen=True, eq=False)
class Calibration:
    """What ``fit`` learns about the source, against which later graphs are judged."""

    summary: Summary
    rescoring: Rescoring  # makes the fitted model's scores into calibrated ones
    clusters: Clusters
    lone_clusters: Clusters  # without the edges
    feature_means: FeatureMeans
    ranges: Ranges


@dataclass(frozen=True, eq=False)
class Assessment:
    calibration: Calibration
    graph: Graph  # with scaled features
    items: (
        Graph  # a row for each answer: the classified nodes, or the hidden vectors of whole graphs
    )
    fitted_log_p: np.ndarray
    moments: MomentEstimate
    correction: Correction  # of features and edges; it leaves the class shares as the source's
    scores: np.ndarray  # that it gives
    lone_scores: np.ndarray  # of the repaired graph without its edges
    posterior: Posterior
    estimator: ScoreEstimator
    mix_is_given: bool

    @property
    def answered_mix(self) -> np.ndarray:
        """Of the fitted model's own answers, without the edges if those are surely astray."""
        answers = self.fitted_log_p if self.correction.edge_trust == 1 else self.lone_scores
        return label_shift.counted_mix(answers, self.calibration.summary.shares)


def assess(
    calibration: Calibration,
    fitted: AdaptedClassifier,
    scaled: Graph,
    distances: SourceDistances | None = None,
    given_mix: np.ndarray | None = None,
) -> Assessment:
    """``distances`` can refute a repair. ``given_mix`` takes the estimators' place."""
    summary, known = calibration.summary, calibration.feature_means
    mixes = None if given_mix is None else Mixes.certain(given_mix)
    if fitted.task.items_are_nodes:
        # A repair needs class shares, and only the moments can give those before it is made.
        items, outlyingness = scaled.classified, 1.0
        bounds = calibration.ranges.bounds(items.x)
        found = moments.estimate(known, summary.shares, clipped(items.x, bounds))
        mix = mixes.mean if mixes else label_shift.shrunk(found.shares, summary.shares, found.error)
        repair = _repair(known, mix, scaled, bounds, distances)
    else:
        items, mix = graph_sets.as_rows(fitted, scaled), None
        repair, rows, outlyingness = graph_sets.fit_repair(known, summary, fitted, scaled, items)
        found = moments.estimate(known, summary.shares, rows.x)

    scores = _scores(calibration, fitted, scaled, repair)
    is_linked = fitted.task.items_are_nodes and scaled.num_edges > 0
    mixes = mixes or _mixes(calibration, found, scores, is_linked)
    # Drift towards a class passes for more of it in the moments, and is then left in. The
    # estimators are not asked again, since they would only echo the second repair.
    if mix is not None and repair.centre.any() and total_variation(mixes.mean, mix) > _OUTVOTED:
        scaled.of_features.forget(repair)
        repair = _repair(known, mixes.mean, scaled, repair.bounds, distances)
        scores = _scores(calibration, fitted, scaled, repair)

    posterior, edges = Posterior.of(scores.calibrated, mixes), None
    if scores.correction.edge_trust == 1 and edges_can_tell(summary, items.edge_index):
        edges = EdgeEvidence(items.edge_index, posterior.classes(scores.calibrated))
    drift = found.misfit * known.mostly_counts
    repaired = repair.scaled(scaled).classified
    return Assessment(
        calibration,
        scaled,
        items,
        fitted.uncorrected(scaled),
        found,
        scores.correction,
        scores.calibrated,
        scores.lone,
        posterior,
        ScoreEstimator(summary, repaired, posterior, edges, drift, outlyingness),
        mix_is_given=given_mix is not None,
    )


def _repair(
    known: FeatureMeans,
    mix: np.ndarray,
    scaled: Graph,
    bounds: np.ndarray,
    distances: SourceDistances | None,
) -> Repair:
    """A graph of other classes, or of another part of the population, is ruined by recentring."""
    repair = fit_repair(known, mix, clipped(scaled.classified.x, bounds), bounds)
    if distances and distances.is_moved_away(scaled, repair.scaled(scaled)):
        scaled.of_features.forget(repair)
        return Repair.of_nothing(scaled.num_features, bounds)
    return repair


class _Scores(NamedTuple):
    """``[N, C]``, of the repaired graph."""

    linked: np.ndarray
    lone: np.ndarray  # without its edges
    calibrated: np.ndarray  # the two, blended as the edges deserve
    correction: Correction  # that gives those


def _scores(
    calibration: Calibration, fitted: AdaptedClassifier, scaled: Graph, repair: Repair
) -> _Scores:
    summary, repaired = calibration.summary, repair.scaled(scaled)
    linked = fitted.uncorrected(repaired)
    is_linked = fitted.task.items_are_nodes and scaled.num_edges
    lone = centred(fitted.uncorrected(repaired.without_edges()) if is_linked else linked)
    trust = fit_edge_trust(summary, lone, repaired.classified)
    spread = lone.var(axis=0).sum() / max(summary.lone_scores.variance, 1e-12)
    rescoring = calibration.rescoring.tempered(np.clip(spread, 0.1, 10) ** -_TEMPERING)
    views = weighted_views(trust, scaled)
    parts = [w * rescoring.apply(linked if view is scaled else lone, view) for w, view in views]
    correction = Correction(fitted.landmarks.sign(scaled), repair, trust, rescoring)
    return _Scores(linked, lone, np.sum(parts, axis=0), correction)


def _mixes(
    calibration: Calibration, found: MomentEstimate, scores: _Scores, is_linked: bool
) -> Mixes:
    summary, rows = calibration.summary, sampled_rows(len(scores.lone), _MOST_ESTIMATING_NODES)
    is_measured = not calibration.feature_means.mostly_counts
    by_scores = label_shift.by_likelihood(summary, found, scores.calibrated[rows], is_measured)
    estimates = [label_shift.by_moments(summary, found), by_scores]
    if is_measured:  # they may all have been pushed one way, which only the clusters see through
        usual, seen = calibration.lone_clusters, scores.lone
        if is_linked and scores.correction.edge_trust > 0.5:
            usual, seen = calibration.clusters, scores.linked
        hint = (by_scores.mix + found.shares) / 2
        mix = clusters.estimate(usual, seen[rows], summary.shares, hint, found.alive)
        estimates.append(label_shift.by_clusters(summary, mix))
    return label_shift.combine(summary.shares, estimates)
