"""Which domain's profile a graph is served by."""

import math

import numpy as np

from regraft.corrections.profiles import Corrections, Profile, Profiles
from regraft.corrections.signatures import Landmarks, Signature, by_chance

# Another choice is clearly nearer when the latest domain is this many times as far, in squares.
_CLEARLY = 2.0
# A graph of this size speaks for its domain, however large that is.
_WHOLE_NODES = 1000
_REACH = 0.15  # of the distance from the source
_SAME_MIX = 0.03


class Router:
    """The latest profile serves, unless a whole graph is clearly nearer to another or the source.

    None stands for the source.
    """

    def __init__(self, profiles: Profiles, landmarks: Landmarks) -> None:
        self.profiles, self._landmarks = profiles, landmarks
        self._choices = [*reversed(profiles), None]
        signatures = [one.signature if one else landmarks.source for one in self._choices]
        self._signatures = Signature.stacked(signatures)

    @property
    def latest(self) -> Profile | None:
        return self._choices[0]

    def is_compared(self, nodes: int) -> bool:
        """A neighbourhood's statistics are those of its class and its place, not its domain's."""
        return self.latest is not None and (
            nodes >= min(self.latest.nodes / 2, _WHOLE_NODES)
            or any(nodes == profile.nodes for profile in self.profiles)
        )

    def choose(self, graph: Signature, nodes: int) -> Profile | None:
        if self.latest is None:
            return None
        chance = by_chance(nodes, self.latest.nodes)
        distances = self._landmarks.distance(self._signatures, graph)
        # An earlier domain is a choice only for a graph that all but repeats it.
        repeats = distances <= _REACH * distances[-1] + chance
        repeats[-1] = True
        nearest = np.where(repeats, distances, np.inf).argmin()
        if distances[0] > _CLEARLY * distances[nearest] + chance:
            return self._choices[nearest]
        # A correction overshoots on a graph that has drifted less than half as far as its domain.
        centres = self._landmarks.distance_of_centres(self._signatures, graph)
        overshoots = self.latest.correction and centres[0] > centres[-1] + chance
        return None if overshoots else self.latest


class ResemblanceRouter(Router):
    """For versions of bundle format 1: a correction serves only graphs very like its domain.

    Those kept no names, so their profiles are called #1, #2 and so on.
    """

    def __init__(self, corrections: Corrections, landmarks: Landmarks) -> None:
        profiles = tuple(
            Profile(f"#{at}", one.signature, 2 * _WHOLE_NODES, one)
            for at, one in enumerate(corrections, start=1)
        )
        super().__init__(profiles, landmarks)
        self._reach = _REACH * landmarks.distance_of_format_1(self._signatures, landmarks.source)
        self._mixes = landmarks.mix(self._signatures)

    @property
    def latest(self) -> None:
        return None

    def is_compared(self, nodes: int) -> bool:
        return True

    def choose(self, graph: Signature, nodes: int) -> Profile | None:
        """Of equals, the latest. Each bound grows by what chance does to few nodes."""
        distances = self._landmarks.distance_of_format_1(self._signatures, graph)
        changing_class = np.abs(self._mixes - self._landmarks.mix(graph)).sum(axis=1) / 2
        reaches = distances <= self._reach + by_chance(nodes)
        reaches &= changing_class <= _SAME_MIX + 2 / math.sqrt(nodes)
        reaches[-1] = True
        return self._choices[np.where(reaches, distances, np.inf).argmin()]
