"""One domain, from arrival to decision. No I/O happens here, and no argument is changed."""

from dataclasses import dataclass

import numpy as np
import torch

from regraft.adaptation.gate import Gate
from regraft.adaptation.methods import find_method
from regraft.adaptation.methods.base import Task
from regraft.adaptation.selection import Choice, choose_checked, choose_unchecked
from regraft.adaptation.state import Source, Version
from regraft.diagnostics.accuracy import estimate_accuracy
from regraft.diagnostics.probes import take_probe
from regraft.diagnostics.shift import measure_shift
from regraft.graphs.graph import Graph
from regraft.memory.pool import Pool, remember
from regraft.memory.replay import Replay
from regraft.memory.sketch import Sketch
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
    shift = measure_shift(source.calibration, graph, fitted, before)

    with seeded(settings.seed, device):
        choice = _choose(source, current, version.memory, probes, scaled, settings, rng)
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
        estimated_accuracy_after=estimate_accuracy(source.calibration, graph, fitted, after),
    )
    return Outcome(adapted, take_probe(probes, serving, scaled, rng), report, before, after)


def _choose(
    source: Source,
    current: Classifier,
    memory: Pool,
    probes: Pool,
    scaled: Graph,
    settings: Settings,
    rng: np.random.Generator,
) -> Choice:
    method = find_method(settings.method, source)
    if method is None:
        return Choice("The method 'none' only measures.")
    if scaled.num_nodes == 1:
        return Choice("One node is too little to adapt to.")
    replay = Replay(current, memory)
    if settings.gate == "off":
        task = Task(source, current, current.tensors(scaled), replay)
        return choose_unchecked(method.candidates(task))
    gate = Gate(source, current, scaled, probes, rng)
    if blind_spot := gate.blind_spot():
        return Choice(f"No update could be checked, so none was trained: {blind_spot}.")
    return choose_checked(gate, method.candidates(Task(source, current, gate.visible, replay)))
