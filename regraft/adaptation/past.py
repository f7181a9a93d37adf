"""What a step is told of the stream, beside the version that it starts from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from regraft.adaptation.caution import TYPICAL_NODES
from regraft.graphs.graph import Graph
from regraft.memory.labelled import LabelledMemory
from regraft.models.classifier import Classifier

MOST_GUARDING_DOMAINS = 4
MOST_POOLED_DOMAINS = 64
_CHANCE = 3.0  # over the number of items: what sampling alone adds to a distance
_BLOCK = 8  # linked nodes are drawn together, so the class mix varies as if in blocks this large
_ALIKE = 0.1  # of a domain's distance from the source

Turn = Literal["first", "rerun of the latest", "rerun of an earlier one"]


@dataclass(frozen=True, eq=False)
class Past:
    name: str | None = None  # of the domain in hand
    turn: Turn = "first"
    # The latest domains with random labels, as `y`. They can veto a candidate.
    guarding: Mapping[str, Graph] = field(default_factory=dict)
    small: Sequence[Graph] = ()  # the small ones among the domains just before, latest first
    labelled: LabelledMemory | None = None  # to learn from; None leaves the version's as it is


def is_small(items: int) -> bool:
    """Too small for the gate to be sure of much."""
    return items < TYPICAL_NODES / 2


def pooled(classifier: Classifier, scaled: Graph, earlier: Sequence[Graph]) -> list[Graph]:
    """A small domain, and the small ones before it that have drifted in just the same way."""
    landmarks, found = classifier.landmarks, [scaled]
    for graph in earlier if is_small(scaled.num_items) else ():
        if sum(part.num_items for part in found) >= 2 * TYPICAL_NODES:
            break
        signature = landmarks.sign(other := classifier.scale(graph.without_labels()))
        chance = _CHANCE * (1 / scaled.num_items + 1 / other.num_items)
        # Without this, only domains of one class mix would be pooled, and be corrected to it.
        chance = min(_BLOCK * chance, chance + landmarks.between_classes)
        drift = landmarks.distance(signature, landmarks.source)
        if landmarks.distance(signature, landmarks.sign(scaled)) <= _ALIKE * drift + chance:
            found.append(other)
    return found
