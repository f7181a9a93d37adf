"""What adaptation starts from: the source, which never changes, and a version."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
import torch
from scipy.special import softmax

from regraft.corrections.adapted import AdaptedClassifier
from regraft.corrections.assessment import Assessment, Calibration, assess
from regraft.corrections.profiles import Corrections, Profile, Profiles, add_profile
from regraft.corrections.routing import ResemblanceRouter
from regraft.corrections.signatures import Landmarks
from regraft.diagnostics.kinds.reference import Reference
from regraft.diagnostics.shift import measure_shift
from regraft.estimation.distances import SourceDistances
from regraft.graphs.features import compact
from regraft.graphs.graph import NO_LABEL, Graph
from regraft.graphs.sampling import local_order
from regraft.memory.labelled import LabelledMemory
from regraft.memory.pool import Pool
from regraft.models.architecture import Architecture
from regraft.models.classifier import Classifier
from regraft.models.encoding import Encoder
from regraft.models.ensemble import Ensemble
from regraft.models.network import Weights
from regraft.models.scaling import FeatureScaling
from regraft.schemas import CandidateReport, Metric, ShiftReport
from regraft.uncertainty.forecasts import own_guesses
from regraft.uncertainty.outlook import Outlook
from regraft.uncertainty.postprocessing import Postprocessor

_DONOR_WINDOW = 16  # neighbours that shared one donor could not average its noise away


@dataclass(frozen=True, eq=False)
class Sample:
    """Part of the source graph, with the labels of its items."""

    graph: Graph  # with y, train_mask and val_mask

    @property
    def labels(self) -> np.ndarray:
        return np.maximum(self.training_labels, self.held_out_labels)

    @property
    def training_labels(self) -> np.ndarray:
        return self._labels_where(self.graph.train_mask)

    @property
    def held_out_labels(self) -> np.ndarray:
        return self._labels_where(self.graph.val_mask)

    def resampled(self, classifier: Classifier, order: np.ndarray) -> Graph:
        """Scaled: the source's edges, with each node's features from a held-out node of its class.

        In the source itself, held-out nodes hear from neighbours whose labels the model has learnt
        by heart, and so score far better than a new graph would. Donors are near by in ``order``,
        which keeps what neighbours have in common. An unlabelled node is of its predicted class.
        """
        graph, held_out = classifier.scale(self.graph), self.held_out_labels[order]
        classes = self.labels
        if (classes == NO_LABEL).any():
            guesses = classifier.uncorrected(graph).argmax(axis=1)
            classes = np.where(classes == NO_LABEL, guesses, classes)
        rows, nodes = np.arange(graph.num_items), np.arange(graph.num_nodes)
        for label in np.unique(held_out[held_out != NO_LABEL]):
            donors = order[held_out == label]
            takers = order[(classes[order] == label) & (held_out == NO_LABEL)]
            nearest = np.linspace(0, len(donors), len(takers), endpoint=False).astype(int)
            rows[takers] = donors[(nearest + np.arange(len(takers)) % _DONOR_WINDOW) % len(donors)]
        nodes[graph.of_items(nodes)] = graph.of_items(nodes)[rows]
        return replace(graph, x=compact(graph.x[nodes]))

    def _labels_where(self, mask: np.ndarray | None) -> np.ndarray:
        assert self.graph.y is not None and mask is not None
        return self.graph.of_items(np.where(mask, self.graph.y, NO_LABEL))


@dataclass(frozen=True, eq=False)
class Version:
    weights: Weights
    memory: Pool
    corrections: Corrections = ()  # of bundle format 1, which has none of what follows
    profiles: Profiles = ()
    ensemble: Ensemble | None = None
    labelled: LabelledMemory = ()  # what the ensemble learnt from

    def profile(self, name: str) -> Profile | None:
        return next((profile for profile in self.profiles if profile.name == name), None)

    def with_profile(self, source: "Source", profile: Profile) -> "Version":
        """As its latest. Corrections of format 1 become profiles before it."""
        profiles = self.profiles or ResemblanceRouter(self.corrections, source.landmarks).profiles
        return replace(
            self, corrections=(), profiles=add_profile(profiles, source.landmarks, profile)
        )

    def free_name(self, first: int = 1, taken: Container[str] = ()) -> str:
        """For a domain that was given none."""
        used = {profile.name for profile in self.profiles} | {s.name for s in self.labelled}
        names = (f"domain-{number}" for number in count(first))
        return next(name for name in names if name not in used and name not in taken)


@dataclass(frozen=True, eq=False)
class Update:
    """What a stage of the step makes of a version."""

    version: Version
    is_change: bool  # or else it serves as the current version does, and need not be published
    reason: str
    candidates: list[CandidateReport] = field(default_factory=list)
    made: Mapping[str, Version] = field(default_factory=dict)  # the method's candidates, by name
    disputed: np.ndarray | None = None  # [N], where one worth having would answer otherwise


@dataclass(frozen=True, eq=False)
class Source:
    architecture: Architecture
    scaling: FeatureScaling
    landmarks: Landmarks
    fitted_weights: Weights  # the calibration holds for these alone
    calibration: Calibration
    sample: Sample | None
    memory_kind: str
    reference: Reference | None  # for naming a shift; early bundles have none
    encoder: Encoder | None = None

    @property
    def metric(self) -> Metric:
        return self.calibration.summary.metric

    def classifier(self, version: Version, device: torch.device) -> AdaptedClassifier:
        fitted = self.fitted_weights
        is_fitted = all(torch.equal(value, fitted[key]) for key, value in version.weights.items())
        return AdaptedClassifier(
            self.architecture,
            self.scaling,
            self.architecture.network(version.weights, device),
            self.landmarks,
            version.corrections,
            version.profiles,
            version.ensemble and version.ensemble.on(device),
            None if is_fitted else self.architecture.network(fitted, device),
            encoder=self.encoder,
        )

    def fitted(self, device: torch.device) -> AdaptedClassifier:
        return self.classifier(Version(self.fitted_weights, memory=()), device)

    def assess(
        self, classifier: AdaptedClassifier, scaled: Graph, mix: np.ndarray | None = None
    ) -> Assessment:
        """``classifier`` is that of any version, and lends its fitted network."""
        return assess(self.calibration, classifier.fitted, scaled, self.distances(classifier), mix)

    def distances(self, classifier: AdaptedClassifier) -> SourceDistances | None:
        """Counts are too sparse for distances, and sets of graphs vouch for their own repairs."""
        is_measured = not self.calibration.feature_means.mostly_counts
        if self.sample and is_measured and classifier.task.items_are_nodes:
            sample = classifier.scale(self.sample.graph)
            return SourceDistances(classifier.fitted, sample, self.landmarks.source.moments)
        return None

    def shift(
        self, classifier: AdaptedClassifier, scaled: Graph, postprocessor: Postprocessor
    ) -> ShiftReport:
        assessment, log_p = self.assess(classifier, scaled), classifier.answer(scaled)
        return measure_shift(assessment, log_p, self.reference, classifier, postprocessor)

    def outlook(self, classifier: AdaptedClassifier, memory: Pool) -> Outlook:
        """Of a version whose latest domain is not known. ``memory`` starts with the source's."""
        summary, sample = self.calibration.summary, self.sample
        if sample is None:
            log_p = classifier.answer(graph := memory[0].graph)
            guesses = softmax(self.calibration.rescoring.apply(log_p, graph), axis=1)
        else:
            if classifier.task.items_are_nodes:
                order = local_order(sample.graph.classified, np.random.default_rng(0))
                graph, labels = sample.resampled(classifier.fitted, order), sample.labels
            else:
                graph, labels = classifier.scale(sample.graph), sample.held_out_labels
            log_p = classifier.answer(graph)
            truth = labels[:, None] == np.arange(len(summary.shares))
            guesses = truth * summary.shares * truth.sum() / np.maximum(truth.sum(axis=0), 1)
        # Learners and corrections have been calibrated already, and for later graphs than this.
        if classifier.ensemble or any(profile.corrects for profile in classifier.profiles[-1:]):
            guesses = own_guesses(summary, log_p)
        return Outlook.of(log_p, guesses)
