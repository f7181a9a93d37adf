"""One domain, from arrival to decision. No I/O happens here, and no argument is changed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType

import numpy as np
import torch

from regraft.adaptation.elsewhere import Elsewhere
from regraft.adaptation.gate import Gate
from regraft.adaptation.known_mix import known_mix
from regraft.adaptation.methods import find_method
from regraft.adaptation.methods.base import Task
from regraft.adaptation.selection import Choice, choose_checked, choose_unchecked
from regraft.adaptation.state import Source, Version
from regraft.diagnostics.accuracy import estimate_accuracy
from regraft.diagnostics.probes import take_probe
from regraft.diagnostics.reading import Reading
from regraft.diagnostics.shift import measure_shift
from regraft.graphs.graph import Graph
from regraft.memory.pool import Pool, remember
from regraft.memory.sketch import Sketch
from regraft.models.devices import CPU, seeded
from regraft.schemas import Settings, StepReport


@dataclass(frozen=True, eq=False)
class Outcome:
    version: Version | None  # none when the current one is kept
    probe: Sketch
    report: StepReport
    log_p_before: np.ndarray  # [N, C], for scoring once labels come
    log_p_after: np.ndarray
    trained: Mapping[str, Version]  # every candidate, by name


def step(
    source: Source,
    version: Version,
    probes: Pool,
    graph: Graph,
    settings: Settings,
    device: torch.device = CPU,
    labelled: Mapping[str, Graph] = MappingProxyType({}),
) -> Outcome:
    """Measure the shift, make candidates, check them, and remember the domain if one is taken.

    ``labelled`` are earlier domains with their late labels, which can veto a candidate.
    """
    graph = source.architecture.conform(graph.without_labels())
    rng = np.random.default_rng(settings.seed)
    current, fitted = source.classifier(version, device), source.fitted(device)
    scaled = current.scale(graph)
    before = current.answer(scaled)
    reading = Reading.of(source.calibration, fitted, scaled, known_mix(settings.class_mix, source))
    shift = measure_shift(reading, before, source.reference)
    task = Task(source, version, current, reading, before, visible=scaled)

    with seeded(settings.seed, device):
        choice = _choose(task, Elsewhere(source, current, probes, labelled), settings, rng)
        serving, after, adapted = current, before, choice.version
        if adapted is not None:
            serving = source.classifier(adapted, device)
            correction = serving.correction_for(scaled)
            after = serving.corrected(scaled, correction)
            seen = correction.repair.scaled(scaled) if correction else scaled
            memory = remember(version.memory, serving, seen, source.memory_kind)
            adapted = replace(adapted, memory=memory)

    report = StepReport(
        decision="adapted" if adapted else "kept",
        reason=choice.reason,
        shift=shift,
        candidates=choice.candidates,
        estimated_accuracy_after=estimate_accuracy(reading, after),
    )
    return Outcome(
        adapted, take_probe(probes, serving, scaled, rng), report, before, after, choice.trained
    )


def _choose(
    task: Task, elsewhere: Elsewhere, settings: Settings, rng: np.random.Generator
) -> Choice:
    method = find_method(settings.method, task.source)
    if method is None:
        return Choice("The method 'none' only measures.")
    if task.visible.num_items == 1:
        return Choice(f"One {task.visible.unit} is too little to adapt to.")
    if settings.gate == "off":
        return choose_unchecked(method.candidates(task))
    gate = Gate(task.reading, task.current, task.served, elsewhere, rng)
    trained = method.candidates(
        replace(task, visible=gate.visible, training_can_pass=gate.edge_worth > 0)
    )
    reports = [
        gate.judge(name, task.source.classifier(candidate, task.current.device), len(trained))
        for name, candidate in trained.items()
    ]
    return choose_checked(reports, trained)
