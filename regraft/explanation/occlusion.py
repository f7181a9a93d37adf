"""Occlusion (Zeiler and Fergus, 2014): an input is removed, and the version is asked again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import NamedTuple, get_args

import numpy as np
from scipy.special import logsumexp

from regraft.corrections.adapted import AdaptedClassifier
from regraft.corrections.profiles import Profile
from regraft.explanation.gradients import count_passes
from regraft.explanation.neighbourhood import Neighbourhood, work_of
from regraft.explanation.removal import Input, Kind, without
from regraft.explanation.shortlist import AGAINST
from regraft.graphs.graph import Graph, disjoint_union
from regraft.limits import claim_memory
from regraft.models.composites import COMPOSITES

_WORK_AT_ONCE = 16_000
_WORK_ON_THE_WHOLE = 130_000
_LIGHT_BACKBONES = ("appnp", "gcn", "sage")  # any other network takes about twice as long
_LEAST_EFFECT = 1e-4  # rounding alone moves log-odds nearly that far
_SAME_ANSWER = 1e-3
_RATIOS = (0.25, 2.0)
_FIRST = 5


class Measured(NamedTuple):
    input: Input  # of the neighbourhood
    effect: float
    exact: bool


def log_odds(log_p: np.ndarray, label: int) -> np.ndarray:
    """Unlike a probability, these still move where an answer is all but certain."""
    log_p = log_p.astype(np.float64)
    return log_p[..., label] - logsumexp(np.delete(log_p, label, axis=-1), axis=-1)


@dataclass(frozen=True, eq=False)
class Occlusion:
    classifier: AdaptedClassifier
    profile: Profile | None
    label: int
    served: float  # the label's log-odds
    baselines: np.ndarray
    footprint: Callable[[Graph], int]

    def ranked(
        self, whole: Graph, near: Neighbourhood, inputs: Sequence[Input], top: int
    ) -> tuple[list[Measured], float]:
        """The inputs to be listed, and the log-odds that the neighbourhood gives with them all."""
        variants = chain([near.graph], (without(near.graph, one, self.baselines) for one in inputs))
        intact, *others = self._log_odds(
            variants, near.graph, partial(near.scale, self.classifier)
        ).tolist()
        exact = not near.is_cut and abs(intact - self.served) < _SAME_ANSWER
        found = [
            Measured(one, intact - odds, exact) for one, odds in zip(inputs, others, strict=True)
        ]
        found = _strongest(found, top)
        if not exact and near.centre is not None:
            found = _strongest(self._checked(whole, near, found), top)
        return found, intact

    def _checked(self, whole: Graph, near: Neighbourhood, found: list[Measured]) -> list[Measured]:
        """As many as time allows are removed from the whole graph, and the rest corrected by them.

        A deep network hears too much of a neighbourhood, where nothing can spread further.
        """
        shape = self.classifier.architecture
        is_light = shape.backbone in _LIGHT_BACKBONES and shape.objective not in COMPOSITES
        passes = count_passes(self.classifier, self.profile, near.graph) * (1 if is_light else 2)
        count = int(_WORK_ON_THE_WHOLE / (passes * work_of(whole, shape)))
        first = [one for one in found if one.input.kind != "neighbour"][:_FIRST]
        checked = list(dict.fromkeys(first + sorted(found, key=lambda one: -abs(one.effect))))[
            :count
        ]
        if not checked:
            return found
        is_asked = np.arange(whole.num_nodes) == near.rows[near.centre]
        whole = replace(whole, predict_mask=is_asked, node_ids=None)
        variants = (without(whole, near.in_whole(one.input), self.baselines) for one in checked)
        left = self._log_odds(variants, whole, self.classifier.scale)
        effects = dict(zip(checked, self.served - left, strict=True))

        def group(one: Measured) -> tuple[bool, bool]:
            is_feature = one.input.kind == "feature"
            return is_feature, is_feature and one.input.at == near.centre

        def corrected(one: Measured) -> Measured:
            if one in effects:
                return Measured(one.input, float(effects[one]), True)
            alike = [other for other in checked if group(other) == group(one)]
            squares = sum(other.effect**2 for other in alike)
            ratio = sum(other.effect * effects[other] for other in alike) / squares if alike else 1
            return one._replace(effect=one.effect * float(np.clip(ratio, *_RATIOS)))

        return list(map(corrected, found))

    def _log_odds(
        self, variants: Iterator[Graph], like: Graph, scale: Callable[[Graph], Graph]
    ) -> np.ndarray:
        """As they are served, of graphs that each have one item."""
        classifier, shape = self.classifier, self.classifier.architecture
        # A user's module may normalise over all the nodes that it is given.
        at_once = 1 if shape.module else max(int(_WORK_AT_ONCE / work_of(like, shape)), 1)
        found: list[np.ndarray] = []
        while some := list(islice(variants, at_once)):
            union = disjoint_union(some) if len(some) > 1 else some[0]
            if not found:  # no later one is larger
                claim_memory(self.footprint(union))
            found.append(classifier.answer_as(scale(union), self.profile))
        return log_odds(np.concatenate(found), self.label)


def _strongest(found: list[Measured], top: int) -> list[Measured]:
    """Of each kind the strongest for the class and a few against, all in one order."""
    kept = []
    for kind in get_args(Kind):
        own = sorted((one for one in found if one.input.kind == kind), key=lambda one: -one.effect)
        kept += [one for one in own if one.effect > _LEAST_EFFECT][:top]
        kept += [one for one in own if one.effect < -_LEAST_EFFECT][-min(AGAINST, top) :]
    return sorted(kept, key=lambda one: -one.effect)
