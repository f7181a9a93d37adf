"""From late labels to a version's labelled memory and its ensemble."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch

from regraft.adaptation.learning import class_weights, train_learners
from regraft.adaptation.state import Source, Version
from regraft.adaptation.weighing import record_of, weigh
from regraft.diagnostics.scores import score
from regraft.graphs.graph import Graph
from regraft.memory.labelled import MOST_LABELLED_DOMAINS, LabelledMemory, Labels, take_sample
from regraft.models.classifier import repaired
from regraft.models.ensemble import UNTAUGHT, Ensemble
from regraft.schemas import ExpertReport


@dataclass(frozen=True, eq=False)
class Arrival:
    """A domain, and what it got when it first came. None of that owes anything to its labels."""

    graph: Graph  # conformed
    served: np.ndarray  # [N, C] log-probabilities
    record: np.ndarray  # [K, N, C] opinions


@dataclass(frozen=True, eq=False)
class LabelledDomain:
    labels: Labels
    arrival: Callable[[], Arrival | None]  # called only if its labels are new; None if it has gone


def labelled_memory(
    source: Source,
    version: Version,
    domains: Mapping[str, LabelledDomain | None],
    device: torch.device,
) -> LabelledMemory:
    """The version's, brought up to date. ``domains`` go from old to new, and None has no labels.

    A sample of a domain that is not among them stays, and counts as older than they are.
    """
    classifier, held = source.classifier(version, device), {s.name: s for s in version.labelled}
    fitted = classifier.fitted
    found = [sample for sample in version.labelled if sample.name not in domains]
    latest = [(name, d) for name, d in domains.items() if d and d.labels.given.any()]
    for name, domain in latest[-MOST_LABELLED_DOMAINS:]:
        if name in held and held[name].digest == domain.labels.digest:
            found.append(held[name])
        elif arrival := domain.arrival():
            scaled = classifier.scale(arrival.graph)
            profile = version.profile(name) or classifier.profile_for(
                scaled, classifier.whole(scaled)
            )
            seen, answers = repaired(scaled, profile), (arrival.served, arrival.record)
            units = fit.own_units(seen) if (fit := source.fit_of(fitted)) else None
            found.append(take_sample(name, fitted, seen, units, domain.labels, *answers))
    return tuple(found[-MOST_LABELLED_DOMAINS:])


def taught(
    source: Source, version: Version, samples: LabelledMemory, device: torch.device
) -> Version:
    """``version`` itself if it has learnt from just these labels. Call it with torch seeded."""
    if not samples:  # a bundle may have brought learners without their labelled memory
        return replace(version, labelled=(), ensemble=None) if version.ensemble else version
    if _identities(samples) == _identities(version.labelled):
        return version
    learners = train_learners(source, source.fitted(device), version.memory[0], samples)
    opinions, labels, weights = record_of(samples, len(UNTAUGHT) + len(learners.KINDS))
    ensemble = Ensemble(learners, weigh(opinions, labels, weights * class_weights(source)[labels]))
    return replace(version, labelled=samples, ensemble=ensemble)


def expert_reports(source: Source, version: Version) -> list[ExpertReport]:
    if not (version.ensemble and version.labelled):
        return []
    names, weights = version.ensemble.names, version.ensemble.weights
    opinions, labels, _ = record_of(version.labelled, len(names))
    return [
        ExpertReport(
            name=name,
            weight=weight / weights.sum(),
            measured_score=score(source.metric, answers, labels),
            labels=len(labels),
        )
        for name, weight, answers in zip(names, weights, opinions, strict=True)
    ]


def _identities(samples: LabelledMemory) -> list[tuple[str, str]]:
    return [(sample.name, sample.digest) for sample in samples]
