"""What one domain needs that others do not: its features repaired, its edges and classes weighed.

Put into shared weights, each of these would help its own domain and cost the others. So a version
keeps them apart, in a profile of each domain.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from regraft.models.rescoring import Rescoring
from regraft.models.scaling import LARGEST_SCALED, Repair
from regraft.models.signatures import Landmarks, Signature

MOST_CORRECTIONS = 16
_CONSTANT = 1e-9


@dataclass(frozen=True, eq=False)
class Correction:
    signature: Signature  # of the graph that it was made for
    repair: Repair  # of features that the bundle's scaling has been applied to
    edge_trust: float  # the weight of scores that use the edges, against scores that do not
    rescoring: Rescoring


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


def restandardising(domain: Signature, source: Signature) -> Repair:
    """Gives the domain's columns the source's means and spreads."""
    (means, variances), (usual_means, usual) = domain.moments, source.moments
    varies = np.minimum(variances, usual) > _CONSTANT
    scale = np.sqrt(np.divide(variances, usual, out=np.ones_like(usual), where=varies))
    bounds = np.outer([-LARGEST_SCALED, LARGEST_SCALED], np.ones_like(scale))
    return Repair(means - usual_means * scale, scale, bounds)
