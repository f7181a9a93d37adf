"""What one domain needs that others do not: its features repaired, its edges and classes weighed.

Put into shared weights, each of these would help its own domain and cost the next. So a version
keeps them apart, and a graph gets the correction of the domain that it most resembles.
"""

from dataclasses import dataclass
from itertools import combinations

from regraft.models.rescoring import Rescoring
from regraft.models.scaling import FeatureScaling
from regraft.models.signatures import Landmarks, Signature

MOST_CORRECTIONS = 16


@dataclass(frozen=True, eq=False)
class Correction:
    signature: Signature  # of its domain
    repair: FeatureScaling  # of features that the bundle's scaling has been applied to
    edge_trust: float  # the weight of scores that use the edges, against scores that do not
    rescoring: Rescoring


Corrections = tuple[Correction, ...]


def nearest(
    corrections: Corrections, landmarks: Landmarks, signature: Signature
) -> Correction | None:
    """None for a graph that is most like the source. Among equals, the latest."""
    return min(
        [*reversed(corrections), None],
        key=lambda one: landmarks.distance(signature, one.signature if one else landmarks.source),
    )


def add_correction(corrections: Corrections, landmarks: Landmarks, new: Correction) -> Corrections:
    """When there are too many, the older of the two most alike goes, and the other stands in."""
    kept = [*corrections, new]
    if len(kept) > MOST_CORRECTIONS:
        older, _ = min(
            combinations(kept, 2),
            key=lambda pair: landmarks.distance(pair[0].signature, pair[1].signature),
        )
        kept.remove(older)
    return tuple(kept)
