"""One domain, from arrival to decision. No I/O happens here, and no argument is changed."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch

from regraft.adaptation import reasons
from regraft.adaptation.known_mix import known_mix
from regraft.adaptation.label_checks import seem_shuffled
from regraft.adaptation.methods import find_method
from regraft.adaptation.past import Past
from regraft.adaptation.selection import Choice
from regraft.adaptation.state import Source, Version
from regraft.adaptation.teaching import expert_reports, taught
from regraft.adaptation.unlabelled import Unlabelled
from regraft.diagnostics.accuracy import estimate_accuracy
from regraft.diagnostics.probes import take_probe
from regraft.diagnostics.reading import Reading
from regraft.diagnostics.shift import measure_shift
from regraft.graphs.graph import Graph
from regraft.memory.pool import Pool
from regraft.memory.sketch import Sketch
from regraft.models.devices import CPU, seeded
from regraft.schemas import Settings, StepReport

_NO_PAST = Past()


@dataclass(frozen=True, eq=False)
class Outcome:
    version: Version | None  # none when the current one is kept
    probe: Sketch
    report: StepReport
    # For scoring once labels come. In a rerun they may owe something to those, and score nothing.
    log_p_before: np.ndarray  # [N, C]
    log_p_after: np.ndarray
    record: np.ndarray  # [K, N, C] float16: each expert's opinion on arrival
    trained: Mapping[str, Version]  # every candidate of the gate, by name


def step(
    source: Source,
    version: Version,
    probes: Pool,
    graph: Graph,
    settings: Settings,
    device: torch.device = CPU,
    past: Past = _NO_PAST,
) -> Outcome:
    """Measure the shift, adapt without labels behind the gate, and learn from the late labels."""
    graph = source.architecture.conform(graph.without_labels())
    name, rng = past.name or version.free_name(), np.random.default_rng(settings.seed)
    current = source.classifier(version, device)
    scaled, mix = current.scale(graph), known_mix(settings.class_mix, source)
    arrived = current.profile_for(scaled)
    before, record = current.answer_as(scaled, arrived), current.opinions(scaled, arrived)
    reading = Reading.of(source.calibration, current.fitted, scaled, mix)
    shift = measure_shift(reading, before, source.reference)

    new, is_auto = version, settings.method == "auto"
    lessons, changes, doubts = [], [], []
    with seeded(settings.seed, device):
        if find_method(settings.method, source) is None:
            choice = Choice("The method 'none' only measures.")
        elif past.turn == "rerun of an earlier one" or (
            past.turn != "first" and is_auto and version.profile(name)
        ):
            choice = Choice("")
        else:
            unlabelled = Unlabelled(source, version, current, reading, name, settings, past)
            new, choice = unlabelled.adapt(probes, rng)
            if is_auto and new is not version:
                served = (arrived, current.router.latest)
                changes = reasons.of_profile(new.profiles[-1], served, choice, version)
        if is_auto and past.labelled is not None:
            skill = source.calibration.summary.skill
            shuffled = [sample for sample in past.labelled if seem_shuffled(sample, skill)]
            new = taught(source, new, tuple(s for s in past.labelled if s not in shuffled), device)
            lessons, doubts = reasons.of_labels(new, version), reasons.of_shuffled(shuffled)

    is_adapted = bool(choice.version or changes or lessons)
    new = new if is_adapted else version
    serving = source.classifier(new, device) if is_adapted else current
    profile = serving.profile_for(scaled) if is_adapted else arrived
    after = serving.answer_as(scaled, profile) if is_adapted else before
    report = StepReport(
        name=name,
        decision="adapted" if is_adapted else "kept",
        reason=reasons.joined(choice, [*lessons, *changes], doubts),
        shift=shift,
        candidates=choice.candidates,
        estimated_accuracy_after=estimate_accuracy(reading, after),
        correction=serving.domain_of(profile),
        experts=expert_reports(source, new),
    )
    probe, opinions = take_probe(probes, serving, scaled, rng), record.half().cpu().numpy()
    return Outcome(
        new if is_adapted else None, probe, report, before, after, opinions, choice.trained
    )
