"""One domain, from arrival to decision. No I/O happens here, and no argument is changed."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch

from regraft.adaptation.late_labels import expert_reports, learn
from regraft.adaptation.methods import find_method
from regraft.adaptation.past import Past
from regraft.adaptation.state import Source, Update, Version
from regraft.adaptation.unlabelled import Unlabelled
from regraft.diagnostics.shift import measure_shift
from regraft.estimation.label_shift import given_mix
from regraft.graphs.graph import Graph
from regraft.memory.pool import Pool, take_probe
from regraft.memory.snapshot import Snapshot
from regraft.models.devices import CPU, seeded
from regraft.schemas import Settings, StepReport

_NO_PAST = Past()


@dataclass(frozen=True, eq=False)
class Outcome:
    version: Version | None  # none when the current one is kept
    probe: Snapshot
    report: StepReport
    # For scoring once labels come. In a rerun they may owe something to those, and score nothing.
    log_p_before: np.ndarray  # [N, C]
    log_p_after: np.ndarray
    record: np.ndarray  # [K, N, C] float16: each expert's opinion on arrival
    candidates: Mapping[str, Version]  # all that the method made, by name


def step(
    source: Source,
    version: Version,
    probes: Pool,
    graph: Graph,
    settings: Settings,
    device: torch.device = CPU,
    past: Past = _NO_PAST,
) -> Outcome:
    graph = source.architecture.conform(graph.without_labels())
    name, rng = past.name or version.free_name(), np.random.default_rng(settings.seed)
    method, is_auto = find_method(settings.method, source), settings.method == "auto"
    mix = given_mix(settings.class_mix, source.calibration.summary.shares)

    # Answer first. Late labels will score these answers, and every expert's part in them.
    current = source.classifier(version, device)
    scaled = current.scale(graph)
    profile = current.profile_for(scaled)
    before, record = current.answer_as(scaled, profile), current.opinions(scaled, profile)

    # Estimate the class shares, the corrections and the posterior, and report the shift.
    assessment = source.assess(current, scaled, mix)
    shift = measure_shift(assessment, before, source.reference)

    with seeded(settings.seed, device):
        # Without labels: make candidates, and let the gate take at most one.
        if method is None:
            update = Update(version, False, "The method 'none' only measures.")
        elif past.turn == "rerun of an earlier one" or (
            past.turn != "first" and is_auto and version.profile(name)
        ):
            update = Update(version, False, "The rerun found no new labels to learn from.")
        else:
            stage = Unlabelled(source, version, current, method, settings, name, past, probes, rng)
            update = stage.adapt(assessment)

        # With late labels: train the learners, and weigh every expert by its record.
        if is_auto and past.labelled is not None:
            update = learn(source, update, past.labelled, device)

    # Answer again, as the new version would, and keep a probe for later retention checks.
    new, serving, after = None, current, before
    if update.is_change:
        new, serving = update.version, source.classifier(update.version, device)
        after = serving.answer_as(scaled, profile := serving.profile_for(scaled))
    report = StepReport(
        name=name,
        decision="adapted" if new else "kept",
        reason=update.reason,
        shift=shift,
        candidates=update.candidates,
        estimated_accuracy_after=assessment.estimator.accuracy(after),
        correction=serving.domain_of(profile),
        experts=expert_reports(source, new or version),
    )
    probe = take_probe(probes, serving, scaled, rng)
    return Outcome(new, probe, report, before, after, record.half().cpu().numpy(), update.made)
