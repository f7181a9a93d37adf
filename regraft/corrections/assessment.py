"""All that can be said of one graph without its labels: the estimators and corrections in turn.

Every answer here is the fitted model's, since only its confidence has been calibrated.
"""

from dataclasses import dataclass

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
from regraft.estimation.label_shift import Mixes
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
_TEMPERING = 1 / 3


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
    items: Graph  # a row for each answer: `graph` itself, or the hidden vectors of whole graphs
    fitted_log_p: np.ndarray
    moments: MomentEstimate
    correction: Correction  # of features and edges; it leaves the class shares as the source's
    lone_scores: np.ndarray  # of the repaired graph without its edges
    posterior: Posterior
    estimator: ScoreEstimator
    mix_is_given: bool


def assess(
    calibration: Calibration,
    fitted: AdaptedClassifier,
    scaled: Graph,
    distances: SourceDistances | None = None,
    given_mix: np.ndarray | None = None,
) -> Assessment:
    """``distances`` can refute a repair. ``given_mix`` takes the estimators' place."""
    summary, known = calibration.summary, calibration.feature_means
    if fitted.task.items_are_nodes:
        items, outlyingness = scaled, 1.0
        found, repair = _repair_of_nodes(calibration, scaled, distances, given_mix)
    else:
        items = graph_sets.as_rows(fitted, scaled)
        repair, rows, outlyingness = graph_sets.fit_repair(known, summary, fitted, scaled, items)
        found = moments.estimate(known, summary.shares, rows.x)

    # Score the repaired graph with its edges and without, and blend the two as edges deserve.
    repaired = repair.scaled(scaled)
    linked = fitted.uncorrected(repaired)
    lone = centred(fitted.uncorrected(repaired.without_edges()) if items.num_edges else linked)
    trust = fit_edge_trust(summary, lone, repaired)
    spread = lone.var(axis=0).sum() / max(summary.lone_scores.variance, 1e-12)
    rescoring = calibration.rescoring.tempered(np.clip(spread, 0.1, 10) ** -_TEMPERING)
    views = weighted_views(trust, scaled)
    parts = [w * rescoring.apply(linked if view is scaled else lone, view) for w, view in views]
    calibrated = np.sum(parts, axis=0)

    if given_mix is not None:
        mixes = Mixes.certain(given_mix)
    elif items.num_edges and trust > 0.5:
        mixes = _mixes(calibration, found, calibrated, calibration.clusters, linked)
    else:
        mixes = _mixes(calibration, found, calibrated, calibration.lone_clusters, lone)
    posterior = Posterior.of(calibrated, mixes)
    edges = None
    if trust == 1 and edges_can_tell(summary, items.edge_index):
        edges = EdgeEvidence(items.edge_index, posterior.classes(calibrated))
    drift = found.misfit * known.mostly_counts
    return Assessment(
        calibration,
        scaled,
        items,
        fitted.uncorrected(scaled),
        found,
        Correction(fitted.landmarks.sign(scaled), repair, trust, rescoring),
        lone,
        posterior,
        ScoreEstimator(summary, repaired, posterior, edges, drift, outlyingness),
        mix_is_given=given_mix is not None,
    )


def _repair_of_nodes(
    calibration: Calibration,
    scaled: Graph,
    distances: SourceDistances | None,
    given_mix: np.ndarray | None,
) -> tuple[MomentEstimate, Repair]:
    """A repair needs class shares, and only the moments can give those before it is made."""
    known, source = calibration.feature_means, calibration.summary.shares
    bounds = calibration.ranges.bounds(scaled.x)
    x = clipped(scaled.x, bounds)
    found = moments.estimate(known, source, x)
    mix = label_shift.shrunk(found.shares, source, found.error) if given_mix is None else given_mix
    repair = fit_repair(known, mix, x, bounds)
    del x
    # A graph of other classes, or of another part of the population, is ruined by recentring.
    if distances and distances.is_moved_away(scaled, repair.scaled(scaled)):
        scaled.of_features.forget(repair)
        repair = Repair.of_nothing(scaled.num_features, bounds)
    return found, repair


def _mixes(
    calibration: Calibration,
    found: MomentEstimate,
    calibrated: np.ndarray,
    usual_clusters: Clusters,
    scores: np.ndarray,
) -> Mixes:
    summary, rows = calibration.summary, sampled_rows(len(scores), _MOST_ESTIMATING_NODES)
    is_measured = not calibration.feature_means.mostly_counts
    by_scores = label_shift.by_likelihood(summary, found, calibrated[rows], is_measured)
    estimates = [label_shift.by_moments(summary, found), by_scores]
    if is_measured:  # they may all have been pushed one way, which only the clusters see through
        hint = (by_scores.mix + found.shares) / 2
        mix = clusters.estimate(usual_clusters, scores[rows], summary.shares, hint, found.alive)
        estimates.append(label_shift.by_clusters(summary, mix))
    return label_shift.combine(summary.shares, estimates)
