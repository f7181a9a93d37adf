"""What one domain needs that others do not: its features repaired, its edges and classes weighed.

Put into shared weights, each of these would help its own domain and cost the next. So a version
keeps them apart, and a graph gets the correction of the domain that it closely resembles.
"""

from dataclasses import dataclass
from itertools import combinations

from regraft.models.rescoring import Rescoring
from regraft.models.scaling import FeatureScaling
from regraft.models.signatures import Landmarks, Signature

MOST_CORRECTIONS = 16
# A correction was checked on its own domain alone. So it reaches only this share of that domain's
# distance from the source, and further by what chance does to the statistics of a few nodes.
_REACH = 0.15
_CHANCE = 3.0


@dataclass(frozen=True, eq=False)
class Correction:
    signature: Signature  # of its domain
    repair: FeatureScaling  # of features that the bundle's scaling has been applied to
    edge_trust: float  # the weight of scores that use the edges, against scores that do not
    rescoring: Rescoring


Corrections = tuple[Correction, ...]


def nearest(
    corrections: Corrections, landmarks: Landmarks, signature: Signature, nodes: int
) -> Correction | None:
    """None for a graph that is most like the source, or like no domain. Of equals, the latest."""
    best, least = None, landmarks.distance(signature, landmarks.source)
    for one in corrections:
        reach = _REACH * landmarks.distance(one.signature, landmarks.source) + _CHANCE / nodes
        if (distance := landmarks.distance(signature, one.signature)) <= min(least, reach):
            best, least = one, distance
    return best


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
