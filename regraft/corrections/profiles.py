"""What one domain needs that others do not: its features repaired, its edges and classes weighed.

Put into shared weights, each of these would help its own domain and cost the others. So a version
keeps them apart, in a profile of each domain.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import log_softmax

from regraft.corrections.class_shares import Rescoring
from regraft.corrections.edges import weighted_views
from regraft.corrections.features import Repair
from regraft.corrections.signatures import Landmarks, Signature
from regraft.graphs.graph import Graph
from regraft.models.classifier import Classifier

MOST_CORRECTIONS = 16


@dataclass(frozen=True, eq=False)
class Correction:
    signature: Signature  # of the graph that it was made for
    repair: Repair  # of features that the bundle's scaling has been applied to
    edge_trust: float  # the weight of scores that use the edges, against scores that do not
    rescoring: Rescoring

    def scores(self, classifier: Classifier, scaled: Graph) -> np.ndarray:
        """``[N, C]``, centred."""
        views = weighted_views(self.edge_trust, self.repair.scaled(scaled))
        parts = [w * self.rescoring.apply(classifier.uncorrected(view), view) for w, view in views]
        return np.sum(parts, axis=0)

    def answer(self, classifier: Classifier, scaled: Graph) -> np.ndarray:
        return log_softmax(self.scores(classifier, scaled), axis=1).astype(np.float32)


Corrections = tuple[Correction, ...]


@dataclass(frozen=True, eq=False)
class Profile:
    """How a domain is recognised, and how graphs like it are served."""

    name: str
    signature: Signature
    nodes: int
    correction: Correction | None = None
    restandardised: float = 0.0  # the weight of scores from restandardised features
    units: np.ndarray | None = None  # [2, F] means and variances, for the learner that reads them

    @property
    def corrects(self) -> bool:
        return self.correction is not None or self.restandardised > 0


Profiles = tuple[Profile, ...]  # the latest domain's comes last


def add_profile(profiles: Profiles, landmarks: Landmarks, new: Profile) -> Profiles:
    """When there are too many, the older of the two most alike goes, and the other stands in."""
    kept = [*(profile for profile in profiles if profile.name != new.name), new]
    if len(kept) > MOST_CORRECTIONS:
        older, _ = min(
            combinations(kept, 2),
            key=lambda pair: float(landmarks.distance(pair[0].signature, pair[1].signature)),
        )
        kept.remove(older)
    return tuple(kept)


def repaired(scaled: Graph, profile: Profile | None) -> Graph:
    return profile.correction.repair.scaled(scaled) if profile and profile.correction else scaled
