"""One domain, from arrival to decision. No I/O happens here, and no argument is changed."""

from dataclasses import dataclass

import numpy as np
import torch

from regraft.adaptation.gate import Gate
from regraft.adaptation.known_mix import known_mix
from regraft.adaptation.methods import find_method
from regraft.adaptation.methods.base import Task
from regraft.adaptation.selection import Choice, choose_checked, choose_unchecked
from regraft.adaptation.state import Source, Version
from regraft.diagnostics.accuracy import estimate_accuracy
from regraft.diagnostics.beliefs import Reading
from regraft.diagnostics.probes import take_probe
from regraft.diagnostics.shift import measure_shift
from regraft.graphs.graph import Graph
from regraft.memory.pool import Pool, remember
from regraft.memory.replay import Replay
from regraft.memory.sketch import Sketch
from regraft.models.backbones.base import Weights
from regraft.models.classifier import Classifier, finite_log_probabilities
from regraft.models.devices import CPU, seeded
from regraft.schemas import Settings, StepReport


@dataclass(frozen=True, eq=False)
class Outcome:
    version: Version | None  # none when the current one is kept
    probe: Sketch
    report: StepReport
    log_p_before: np.ndarray  # [N, C], for scoring once labels come
    log_p_after: np.ndarray
    trained: dict[str, Weights]  # every candidate, by name


def step(
    source: Source,
    version: Version,
    probes: Pool,
    graph: Graph,
    settings: Settings,
    device: torch.device = CPU,
) -> Outcome:
    """Measure the shift, train candidates, check them, and remember the domain if one is taken."""
    graph = source.architecture.conform(graph.without_labels())
    rng = np.random.default_rng(settings.seed)
    current = source.classifier(version.weights, device)
    scaled = current.scale(graph)
    tensors = current.tensors(scaled)
    fitted_network = source.architecture.network(source.fitted_weights, device)
    fitted = finite_log_probabilities(fitted_network, tensors)
    before = finite_log_probabilities(current.network, tensors)
    reading = Reading.of(source.calibration, scaled, fitted, known_mix(settings.class_mix, source))
    shift = measure_shift(reading, before)

    with seeded(settings.seed, device):
        choice = _choose(source, current, version.memory, probes, reading, settings, rng)
        serving, after, adapted = current, before, None
        if choice.weights is not None:
            serving = source.classifier(choice.weights, device)
            after = finite_log_probabilities(serving.network, tensors)
            memory = remember(version.memory, serving, scaled, source.memory_kind)
            adapted = Version(choice.weights, memory)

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
    source: Source,
    current: Classifier,
    memory: Pool,
    probes: Pool,
    reading: Reading,
    settings: Settings,
    rng: np.random.Generator,
) -> Choice:
    method = find_method(settings.method, source)
    if method is None:
        return Choice("The method 'none' only measures.")
    if reading.graph.num_nodes == 1:
        return Choice("One node is too little to adapt to.")
    gate = Gate(source, current, reading, probes, rng) if settings.gate == "on" else None
    graph = gate.visible if gate else current.tensors(reading.graph)
    trained = method.candidates(
        Task(source, current, graph, Replay(current, memory), reading.mixes)
    )
    return choose_checked(gate, trained) if gate else choose_unchecked(trained)
