"""What one domain needs that others do not: its features repaired, its edges and classes weighed.

Put into shared weights, each of these would help its own domain and cost the next. So a version
keeps them apart, and a graph gets the correction of the domain that it closely resembles.
"""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from regraft.models.rescoring import Rescoring
from regraft.models.scaling import Repair
from regraft.models.signatures import Landmarks, Signature

MOST_CORRECTIONS = 16
_REACH = 0.15  # of the distance between a correction's domain and the source
_SAME_MIX = 0.03


@dataclass(frozen=True, eq=False)
class Correction:
    signature: Signature  # of its domain
    repair: Repair  # of features that the bundle's scaling has been applied to
    edge_trust: float  # the weight of scores that use the edges, against scores that do not
    rescoring: Rescoring


Corrections = tuple[Correction, ...]


class Chooser:
    def __init__(self, corrections: Corrections, landmarks: Landmarks) -> None:
        self._landmarks, self._choices = landmarks, [*reversed(corrections), None]
        signatures = [one.signature if one else landmarks.source for one in self._choices]
        self._signatures = Signature.stacked(signatures)
        self._reach = _REACH * landmarks.distance(self._signatures, landmarks.source)
        self._mixes = landmarks.mix(self._signatures)

    def nearest(self, graph: Signature, nodes: int) -> Correction | None:
        """None for a graph that is most like the source, or like no domain. Of equals, the latest.

        A correction was checked on its own domain alone, and is right for one class mix alone.
        Each bound grows by what chance does to the statistics of few nodes.
        """
        distances = self._landmarks.distance(self._signatures, graph)
        changing_class = np.abs(self._mixes - self._landmarks.mix(graph)).sum(axis=1) / 2
        reaches = distances <= self._reach + 3 / nodes
        reaches &= changing_class <= _SAME_MIX + 2 / math.sqrt(nodes)
        reaches[-1] = True
        return self._choices[np.where(reaches, distances, np.inf).argmin()]


def add_correction(corrections: Corrections, landmarks: Landmarks, new: Correction) -> Corrections:
    """When there are too many, the older of the two most alike goes, and the other stands in."""
    kept = [*corrections, new]
    if len(kept) > MOST_CORRECTIONS:
        older, _ = min(
            combinations(kept, 2),
            key=lambda pair: float(landmarks.distance(pair[0].signature, pair[1].signature)),
        )
        kept.remove(older)
    return tuple(kept)
