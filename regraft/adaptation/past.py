"""What a step is told of the stream, beside the version that it starts from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from regraft.corrections.adapted import AdaptedClassifier
from regraft.corrections.signatures import by_chance
from regraft.graphs.graph import Graph
from regraft.memory.labelled import LabelledMemory, Labels
from regraft.schemas import DecisionRule
from regraft.uncertainty.outlook import Outlook
from regraft.uncertainty.record import TrackRecord

MOST_GUARDING_DOMAINS = 4
MOST_POOLED_DOMAINS = 64
_FEWEST_SURE_ITEMS = 1000
_MOST_POOLED_ITEMS = 4000
_ALIKE = 0.1  # of a domain's distance from the source

Turn = Literal["first", "rerun of the latest", "rerun of an earlier one"]


@dataclass(frozen=True, eq=False)
class Past:
    name: str | None = None  # of the domain in hand
    turn: Turn = "first"
    # The latest domains with random labels, with those. They can veto a candidate.
    guarding: Mapping[str, tuple[Graph, Labels]] = field(default_factory=dict)
    small: Sequence[Graph] = ()  # the small ones among the domains just before, latest first
    labelled: LabelledMemory | None = None  # to learn from; None leaves the version's as it is
    record: TrackRecord = field(default_factory=TrackRecord)
    outlook: Outlook | None = None  # of the version
    rule: DecisionRule | None = None


def is_small(items: int) -> bool:
    """Too small for the gate to be sure of much."""
    return items < _FEWEST_SURE_ITEMS


def pooled(classifier: AdaptedClassifier, scaled: Graph, earlier: Sequence[Graph]) -> list[Graph]:
    """The small domains before a small one that have drifted in just the same way."""
    landmarks, found = classifier.landmarks, [scaled]
    for graph in earlier if is_small(scaled.num_items) else ():
        if sum(part.num_items for part in found) >= _MOST_POOLED_ITEMS:
            break
        signature = landmarks.sign(other := classifier.scale(graph.without_labels()))
        # Domains of other class mixes join too, or the pool would be corrected to one mix.
        chance = by_chance(scaled.num_items, other.num_items) + landmarks.between_classes
        drift = landmarks.distance(signature, landmarks.source)
        if landmarks.distance(signature, landmarks.sign(scaled)) <= _ALIKE * drift + chance:
            found.append(other)
    return found[1:]
